// What surrounds a handler's own code: its slot, its lock, its output and its limits.
#include <linux/cgroup.h>
#include <linux/cred.h>
#include <linux/percpu.h>
#include <linux/random.h>
#include <linux/sched/signal.h>
#include <linux/timekeeping.h>

#include "runtime/module/kernel/parts.h"

enum { OVERLOAD = 9 };                           // an ir::Fault
enum { FREE_TURNS = 1 << 25, TURNS_SHIFT = 6 };  // loops may take this many turns, and 64 for each action
enum { WAITING_ROUNDS = 32, GIVING_TURNS = 1 << 23 };

static_assert(sizeof(struct spile_registers) <= sizeof(struct pt_regs));
static_assert(offsetof(struct spile_registers, SPILE_SYSTEM_CALL_NUMBER) ==
              offsetof(struct pt_regs, SPILE_SYSTEM_CALL_NUMBER));

bool spile_is_closing;
struct spile_misses* spile_misses;
static struct spile_registers no_registers;

// By context: task, soft interrupt, interrupt, NMI. A handler that causes an event finds its own run here.
static DEFINE_PER_CPU(struct spile_run*, atomic_runs[SPILE_SLOTS_PER_CPU]);

// A run that may sleep belongs to its task instead.
struct sleepable_run {
  struct spile_run run;
  struct task_struct* task;
  struct list_head link;
};
static LIST_HEAD(sleepable_runs);
static DEFINE_RAW_SPINLOCK(sleepable_runs_lock);

spile_word spile_pid_tgid(void) { return (spile_word)current->tgid << 32 | current->pid; }
spile_word spile_cpu(void) { return raw_smp_processor_id(); }
spile_word spile_page_size(void) { return PAGE_SIZE; }
spile_word spile_task(void) { return (spile_word)current; }
spile_word spile_monotonic_ns(void) { return ktime_get_mono_fast_ns(); }

spile_word spile_uid_gid(void) {
  return (spile_word)__kgid_val(current_gid()) << 32 | __kuid_val(current_uid());
}

// The kernel's own generator takes locks, which a probe may have interrupted.
spile_word spile_random(void) {
  static spile_word drawn;
  const spile_word seed = spile_hash_word(spile_arena.wall_clock_offset, spile_arena.staprun_pid);
  const spile_word number = __sync_add_and_fetch(&drawn, SPILE_HASH_FACTOR);
  return spile_hash_word(spile_hash_word(seed, number), 0) >> 32;
}

spile_word spile_task_name(spile_word to) {
  spile_pack_text(to, current->comm, TASK_COMM_LEN - 1);
  return 0;
}

static struct spile_counters* counters_of(const struct spile_handler* handler) {
  return spile_near(handler->counters);
}

void spile_count_skipped(const struct spile_handler* handler) {
  __sync_fetch_and_add(&counters_of(handler)->skipped_for_lock, 1);
}

// A virtual CPU that takes a lock again and again is nearly always paused while it holds it, which would
// starve another that shares its real CPU. So new runs give way to those that have waited a whole round.
static atomic_t overdue_runs;

static noinline void give_way(void) {
  for (unsigned turn = 0; turn < GIVING_TURNS && atomic_read(&overdue_runs) != 0 && !in_nmi(); ++turn)
    barrier();
}

// An NMI may have interrupted a run whose lock the holder waits for in turn, so it does not wait long.
static noinline bool wait_for_lock(spile_word lock, spile_word mark) {
  bool is_taken = spile_wait_for_lock(lock, mark);
  if (is_taken || in_nmi()) return is_taken;
  atomic_inc(&overdue_runs);
  for (unsigned round = 1; round < WAITING_ROUNDS && !is_taken; ++round)
    is_taken = spile_wait_for_lock(lock, mark);
  atomic_dec(&overdue_runs);
  return is_taken;
}

// With interrupts off, only an NMI can find the lock held on its own CPU. The banks are read under the lock,
// so that a later holder never fills an older bank.
int spile_try_lock(struct spile_run* run, spile_word lock) {
  if (run->lock) return 1;
  preempt_disable_notrace();
  raw_local_save_flags(run->interrupt_flags);
  // Embedded C in `begin`, a timer or a uprobe may count on interrupts, as it does to call other CPUs.
  if (!run->may_sleep || spile_script.context == 0) raw_local_irq_disable();
  const spile_word mark = raw_smp_processor_id() + 1;
  if (unlikely(atomic_read(&overdue_runs) != 0)) give_way();
  if (cmpxchg((spile_word*)spile_near(lock), 0, mark) != 0 && !wait_for_lock(lock, mark)) {
    raw_local_irq_restore(run->interrupt_flags);
    preempt_enable_notrace();
    return 0;
  }
  run->lock = spile_near(lock);
  run->banks = READ_ONCE(spile_arena.banks);
  return 1;
}

int spile_must_stop(struct spile_run* run) {
  if (run->turns > FREE_TURNS && (run->turns - FREE_TURNS) >> TURNS_SHIFT > run->handler->actions) return 1;
  if (!run->may_sleep) return READ_ONCE(spile_is_closing);
  if (!run->lock) cond_resched();
  // The `end` handlers that a killed staprun owes run while it exits.
  return fatal_signal_pending(current) && !(current->flags & PF_EXITING);
}

static __always_inline bool claim_slot(struct spile_run* run, unsigned context) {
  const spile_word cpu = raw_smp_processor_id();
  run->slot = spile_arena.slots + (cpu * SPILE_SLOTS_PER_CPU + context) * spile_arena.slot_size;
  if (unlikely(run->slot >= spile_arena.heap || cmpxchg(&spile_slot_of(run)->busy, 0, 1) != 0))
    run->slot = spile_claim_any_slot(cpu);
  return run->slot != 0;
}

// Output is sent before the lock is released, so it arrives in the order in which the globals changed.
static __always_inline int run_in_slot(struct spile_run* run) {
  const struct spile_handler* handler = run->handler;
  struct spile_slot* slot = spile_slot_of(run);
  run->lock = NULL;
  run->banks = READ_ONCE(spile_arena.banks);
  run->actions_left = handler->actions;
  run->depth = 0;
  run->turns = 0;
  if (handler->is_timed) slot->started_ns = spile_monotonic_ns();
  int outcome = handler->body(run);
  if (handler->is_timed && spile_overloaded(run->slot)) {
    spile_arena.faults_left = 0;
    outcome = spile_fault(run, OVERLOAD, handler->position, 0);
  }
  if (unlikely(outcome == SPILE_SKIPPED)) {
    slot->staged = slot->progress = 0;
  } else if (unlikely(outcome == SPILE_FAULTED)) {
    spile_report_fault(run->slot, handler->counters, handler - spile_script.handlers,
                       run->slot + spile_script.message);
  } else if (slot->staged != 0) {
    spile_send(run->slot, handler->counters, 0);
  }
  if (run->lock) {
    smp_store_release(run->lock, 0);
    raw_local_irq_restore(run->interrupt_flags);
    preempt_enable_notrace();
  }
  return outcome;
}

static __always_inline void run_event(struct spile_run* run, unsigned context) {
  if (unlikely(!claim_slot(run, context))) {
    __sync_fetch_and_add(&counters_of(run->handler)->skipped_for_depth, 1);
    return;
  }
  // After the claim, so that staprun can disable the handlers and then wait for the slots.
  if (likely(READ_ONCE(spile_arena.enabled)) && unlikely(run_in_slot(run) == SPILE_SKIPPED))
    spile_count_skipped(run->handler);
  smp_store_release(&spile_slot_of(run)->busy, 0);
}

static __always_inline void describe_run(struct spile_run* run, const struct spile_handler* handler,
                                         unsigned site, struct pt_regs* registers) {
  run->handler = handler;
  run->site = site;
  run->registers = registers ? (struct spile_registers*)registers : &no_registers;
  run->arguments = NULL;
  run->file = NULL;
  run->passes_on = 0;
  run->may_sleep = false;
}

static noinline bool is_in_cgroup(spile_word id) {
  bool is_inside = false;
#ifdef CONFIG_CGROUPS
  rcu_read_lock();
  for (struct cgroup* group = task_dfl_cgroup(current); group && !is_inside; group = cgroup_parent(group))
    is_inside = cgroup_id(group) == id;
  rcu_read_unlock();
#endif
  return is_inside;
}

static __always_inline bool may_fire(const struct spile_probe* probe) {
  return READ_ONCE(spile_arena.enabled) && (likely(probe->cgroup == 0) || is_in_cgroup(probe->cgroup));
}

void spile_fire(const struct spile_probe* probe, struct pt_regs* registers, const long* arguments) {
  if (!may_fire(probe)) return;
  struct spile_run run;
  describe_run(&run, probe->handler, probe->site, registers);
  run.arguments = arguments;
  preempt_disable_notrace();
  const unsigned context = interrupt_context_level();
  if (unlikely(__this_cpu_read(atomic_runs[context]))) {
    __sync_fetch_and_add(&spile_misses[probe->handler - spile_script.handlers].reentered, 1);
  } else {
    __this_cpu_write(atomic_runs[context], &run);
    barrier();
    run_event(&run, context);
    barrier();
    __this_cpu_write(atomic_runs[context], NULL);
  }
  preempt_enable_notrace();
}

static void begin_sleepable(struct sleepable_run* sleepable) {
  sleepable->run.may_sleep = true;
  sleepable->task = current;
  if (spile_script.context == 0) return;  // only embedded C looks for its run
  raw_spin_lock(&sleepable_runs_lock);
  list_add(&sleepable->link, &sleepable_runs);
  raw_spin_unlock(&sleepable_runs_lock);
}

static void end_sleepable(struct sleepable_run* sleepable) {
  if (spile_script.context == 0) return;
  raw_spin_lock(&sleepable_runs_lock);
  list_del(&sleepable->link);
  raw_spin_unlock(&sleepable_runs_lock);
}

void spile_fire_sleepable(const struct spile_probe* probe, struct pt_regs* registers) {
  if (!may_fire(probe)) return;
  struct sleepable_run sleepable;
  describe_run(&sleepable.run, probe->handler, probe->site, registers);
  begin_sleepable(&sleepable);
  run_event(&sleepable.run, 0);
  end_sleepable(&sleepable);
}

int spile_run_now(const struct spile_handler* handler, unsigned site, struct spile_file_text* file,
                  bool only_if_enabled) {
  struct sleepable_run sleepable;
  struct spile_run* run = &sleepable.run;
  describe_run(run, handler, site, NULL);
  run->file = file;
  if (!claim_slot(run, 0)) return -EAGAIN;
  begin_sleepable(&sleepable);
  const int outcome = only_if_enabled && !READ_ONCE(spile_arena.enabled) ? SPILE_SKIPPED : run_in_slot(run);
  end_sleepable(&sleepable);
  if (outcome != SPILE_SKIPPED) __sync_fetch_and_add(&counters_of(handler)->triggered_runs, 1);
  smp_store_release(&spile_slot_of(run)->busy, 0);
  return outcome == SPILE_SKIPPED ? -EAGAIN : 0;
}

struct spile_run* spile_current_run(void) {
  struct spile_run* found = this_cpu_read(atomic_runs[interrupt_context_level()]);
  if (found || !in_task()) return found;
  struct sleepable_run* sleepable = NULL;
  raw_spin_lock(&sleepable_runs_lock);
  list_for_each_entry(sleepable, &sleepable_runs, link) {
    if (!found && sleepable->task == current) found = &sleepable->run;
  }
  raw_spin_unlock(&sleepable_runs_lock);
  return found;
}
