// raise(): a signal for the current thread.
#include <linux/irq_work.h>
#include <linux/percpu.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>

#include "runtime/module/kernel/parts.h"

// With interrupts off, a handler may have interrupted a holder of the locks that sending takes.
struct late_signal {
  struct irq_work work;
  struct task_struct* task;  // null while it is free
  int number;
};

static void send_late_signal(struct irq_work* work) {
  struct late_signal* signal = container_of(work, struct late_signal, work);
  send_sig(signal->number, signal->task, 1);
  put_task_struct(signal->task);
  WRITE_ONCE(signal->task, NULL);
}

static DEFINE_PER_CPU(struct late_signal, late_signals) = {.work = IRQ_WORK_INIT(send_late_signal)};

long spile_signal(long number) {
  if ((current->flags & (PF_KTHREAD | PF_EXITING)) || !valid_signal(number)) return -EINVAL;
  if (!irqs_disabled()) return send_sig((int)number, current, 1);
  struct late_signal* signal = this_cpu_ptr(&late_signals);
  if (cmpxchg(&signal->task, NULL, current) != NULL) return -EBUSY;
  get_task_struct(current);
  signal->number = (int)number;
  irq_work_queue(&signal->work);
  return 0;
}

void spile_finish_signals(void) {
  int cpu = 0;
  for_each_possible_cpu(cpu) irq_work_sync(&per_cpu(late_signals, cpu).work);
}
