// Timers that interrupt a task, sampled counters and data breakpoints.
#include <asm/irq_regs.h>
#include <linux/hrtimer.h>
#include <linux/perf_event.h>
#include <linux/pid.h>
#include <linux/sched/task.h>

#include "runtime/module/kernel/parts.h"

struct timer_probe {
  struct spile_probe probe;
  struct hrtimer timer;
  struct spile_timer pace;
};

struct counter_probe {
  struct spile_probe probe;
  struct perf_event* event;
  struct counter_probe* next_readable;
  unsigned number;
};

static struct counter_probe* readable_counters;

static ktime_t next_interval(const struct spile_timer* pace) {
  if (pace->jitter_ns == 0) return pace->interval_ns;
  const spile_word drawn = spile_random() << 32 | spile_random();
  return pace->interval_ns - pace->jitter_ns + (long)(drawn % (2 * pace->jitter_ns + 1));
}

static enum hrtimer_restart on_timer(struct hrtimer* expired) {
  struct timer_probe* timer = container_of(expired, struct timer_probe, timer);
  spile_fire(&timer->probe, get_irq_regs(), NULL);
  hrtimer_forward_now(expired, next_interval(&timer->pace));
  return HRTIMER_RESTART;
}

static void stop_timer(struct spile_probe* probe) {
  hrtimer_cancel(&container_of(probe, struct timer_probe, probe)->timer);
}

int spile_attach_timer(const struct spile_attachment* request) {
  struct timer_probe* timer = spile_new_probe(sizeof *timer, request);
  if (!timer) return -ENOMEM;
  timer->pace = request->timer;
#ifdef SPILE_HAS_hrtimer_setup
  hrtimer_setup(&timer->timer, on_timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_HARD);
#else
  hrtimer_init(&timer->timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_HARD);
  timer->timer.function = on_timer;
#endif
  hrtimer_start(&timer->timer, next_interval(&timer->pace), HRTIMER_MODE_REL_HARD);
  timer->probe.detach = stop_timer;
  return 0;
}

static void on_sample(struct perf_event* event, struct perf_sample_data* sample, struct pt_regs* registers) {
  spile_fire(event->overflow_handler_context, registers, NULL);
}

static void release_counter(struct spile_probe* probe) {
  perf_event_release_kernel(container_of(probe, struct counter_probe, probe)->event);
}

static struct perf_event_attr attributes_of(const struct spile_counter* wanted) {
  struct perf_event_attr attributes = {.type = wanted->type,
                                       .size = sizeof attributes,
                                       .config = wanted->config,
                                       .sample_period = wanted->period,
                                       .freq = wanted->period_is_frequency,
                                       .inherit = wanted->thread >= 0 && wanted->period != 0};
  if (wanted->type == PERF_TYPE_BREAKPOINT) {
    attributes.bp_type = wanted->watched_access;
    attributes.bp_addr = wanted->watched_address;
    attributes.bp_len = wanted->watched_length;
  }
  return attributes;
}

int spile_attach_counter(const struct spile_attachment* request) {
  const struct spile_counter* wanted = &request->counter;
  struct counter_probe* counter = spile_new_probe(sizeof *counter, request);
  if (!counter) return -ENOMEM;
  struct task_struct* task = NULL;
  if (wanted->thread >= 0) {
    struct pid* thread = find_get_pid(wanted->thread);
    task = get_pid_task(thread, PIDTYPE_PID);
    put_pid(thread);
    if (!task) return -ESRCH;
  }
  struct perf_event_attr attributes = attributes_of(wanted);
  counter->event = perf_event_create_kernel_counter(&attributes, wanted->cpu, task, on_sample, counter);
  if (task) put_task_struct(task);
  if (IS_ERR(counter->event)) return (int)PTR_ERR(counter->event);
  counter->probe.detach = release_counter;
  if (wanted->period != 0) return 0;
  counter->number = wanted->number;
  counter->next_readable = readable_counters;
  smp_store_release(&readable_counters, counter);
  return 0;
}

// A thread's event is on a CPU only while that thread is.
spile_word spile_read_counter(spile_word number) {
  if (READ_ONCE(spile_is_closing)) return -1;
  long count = -1;
  unsigned long flags = 0;
  local_irq_save(flags);
  for (const struct counter_probe* each = readable_counters; each && count < 0; each = each->next_readable) {
    struct perf_event* event = each->event;
    if (each->number != number || READ_ONCE(event->oncpu) != smp_processor_id()) continue;
    event->pmu->read(event);
    count = local64_read(&event->count);
  }
  local_irq_restore(flags);
  return count;
}
