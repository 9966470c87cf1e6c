// Probes in programs and libraries. The kernel plants a breakpoint only where a probe's filter accepts.
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/mm_types.h>
#include <linux/sched/signal.h>
#include <linux/uprobes.h>
#include <linux/vmalloc.h>
#include <linux/workqueue.h>

#include "runtime/module/kernel/parts.h"

#ifdef CONFIG_UPROBES

struct user_probe {
  struct spile_probe probe;
  struct uprobe_consumer consumer;
  struct uprobe* registration;
  struct file* file;
  struct spile_user_code place;
  pid_t process;  // as the first namespace numbers it; 0 for all
};

// A bit for each process id: whether it is the target or descends from it.
static unsigned long* family;
static bool has_user_probes;

static bool is_wanted(const struct user_probe* user, const struct task_struct* task) {
  if (user->place.with_descendants) return test_bit(task->tgid, family);
  return user->process == 0 || user->process == task->tgid;
}

static int on_user_instruction(struct uprobe_consumer* consumer, struct pt_regs* registers) {
  const struct user_probe* user = container_of(consumer, struct user_probe, consumer);
  if (!is_wanted(user, current)) return 0;
  user->place.may_sleep ? spile_fire_sleepable(&user->probe, registers)
                        : spile_fire(&user->probe, registers, NULL);
  return 0;
}

static int on_user_return(struct uprobe_consumer* consumer, unsigned long function,
                          struct pt_regs* registers) {
  return on_user_instruction(consumer, registers);
}

static bool wants_memory(struct uprobe_consumer* consumer, struct mm_struct* memory) {
#ifdef CONFIG_MEMCG
  rcu_read_lock();
  const struct task_struct* owner = rcu_dereference(memory->owner);
  const bool wanted = !owner || is_wanted(container_of(consumer, struct user_probe, consumer), owner);
  rcu_read_unlock();
  return wanted;
#else
  return true;
#endif
}

// The Kbuild file looks among the kernel's exports for the interface of Linux 6.12.
#ifdef SPILE_HAS_uprobe_unregister_nosync

static int plant(struct user_probe* user, struct inode* inode) {
  user->consumer.filter = wants_memory;
  user->registration = uprobe_register(inode, user->place.offset, user->place.semaphore, &user->consumer);
  return PTR_ERR_OR_ZERO(user->registration);
}

static void uproot(struct user_probe* user) { uprobe_unregister_nosync(user->registration, &user->consumer); }
static void wait_for_user_handlers(void) { uprobe_unregister_sync(); }

#else

static bool wants_memory_in(struct uprobe_consumer* consumer, enum uprobe_filter_ctx occasion,
                            struct mm_struct* memory) {
  return wants_memory(consumer, memory);
}

static int plant(struct user_probe* user, struct inode* inode) {
  user->consumer.filter = wants_memory_in;
  return uprobe_register_refctr(inode, user->place.offset, user->place.semaphore, &user->consumer);
}

static void uproot(struct user_probe* user) {
  uprobe_unregister(d_real_inode(user->file->f_path.dentry), user->place.offset, &user->consumer);
}
static void wait_for_user_handlers(void) {}

#endif

static void on_fork(void* unused, struct task_struct* parent, struct task_struct* child) {
  assign_bit(child->tgid, family, test_bit(parent->tgid, family));
}

static int follow_family(pid_t target) {
  if (family) return 0;
  family = vzalloc(BITS_TO_BYTES(PID_MAX_LIMIT));
  if (!family) return -ENOMEM;
  const int result = spile_listen("sched_process_fork", on_fork);
  struct task_struct* task = NULL;
  rcu_read_lock();
  for_each_process(task) {
    const struct task_struct* ancestor = task;
    while (ancestor->tgid != target && ancestor->tgid != current->tgid && ancestor->tgid != 0)
      ancestor = rcu_dereference(ancestor->real_parent);
    if (ancestor->tgid == target) set_bit(task->tgid, family);
  }
  rcu_read_unlock();
  return result;
}

struct breakpoint_change {
  struct work_struct work;
  struct user_probe* user;
  bool plants;
  int result;
};

static void do_breakpoint_change(struct work_struct* work) {
  struct breakpoint_change* change = container_of(work, struct breakpoint_change, work);
  if (change->plants) {
    change->result = plant(change->user, d_real_inode(change->user->file->f_path.dentry));
  } else {
    uproot(change->user);
  }
}

// A worker does this, since the kernel would leave breakpoints behind if staprun were killed meanwhile.
static int change_breakpoints(struct user_probe* user, bool plants) {
  struct breakpoint_change change = {.user = user, .plants = plants};
  INIT_WORK_ONSTACK(&change.work, do_breakpoint_change);
  schedule_work(&change.work);
  flush_work(&change.work);
  destroy_work_on_stack(&change.work);
  return change.result;
}

static void detach_user_probe(struct spile_probe* probe) {
  struct user_probe* user = container_of(probe, struct user_probe, probe);
  change_breakpoints(user, false);
  fput(user->file);
}

static int choose_processes(struct user_probe* user) {
  if (user->place.pid == 0) return 0;
  rcu_read_lock();
  const struct task_struct* task = pid_task(find_vpid(user->place.pid), PIDTYPE_PID);
  user->process = task ? task->tgid : 0;
  rcu_read_unlock();
  if (user->process == 0) return -ESRCH;
  return user->place.with_descendants ? follow_family(user->process) : 0;
}

int spile_attach_user_code(const struct spile_attachment* request) {
  struct user_probe* user = spile_new_probe(sizeof *user, request);
  if (!user) return -ENOMEM;
  user->place = request->user_code;
  int result = choose_processes(user);
  if (result != 0) return result;
  user->file = fget(user->place.file);
  if (!user->file) return -EBADF;
  // Later kernels pass one more argument, which these need not know of.
  if (request->on_return) {
    user->consumer.ret_handler = (void*)on_user_return;
  } else {
    user->consumer.handler = (void*)on_user_instruction;
  }
  has_user_probes = true;
  result = change_breakpoints(user, true);
  if (result == 0) {
    user->probe.detach = detach_user_probe;
  } else {
    fput(user->file);
  }
  return result;
}

void spile_finish_user_code(void) {
  if (has_user_probes) wait_for_user_handlers();
  vfree(family);
  family = NULL;
}

#else

int spile_attach_user_code(const struct spile_attachment* request) { return -EOPNOTSUPP; }
void spile_finish_user_code(void) {}

#endif
