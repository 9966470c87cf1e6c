// The module's start, and the file through which staprun drives it. platform/bundle/module.h has the
// protocol.
#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>

#include "runtime/module/kernel/parts.h"

MODULE_LICENSE("Dual MIT/GPL");
MODULE_DESCRIPTION("A script that Spile compiled");

static unsigned long channel;
module_param(channel, ulong, 0);

char* spile_memory;
char* spile_segments[SPILE_MAX_SEGMENTS];
static char* ring_memory;

// An `end` handler that has not run yet.
struct debt {
  struct list_head link;
  struct spile_trigger trigger;
};
static LIST_HEAD(debts);

static char** region_at(unsigned long page) {
  if (page == SPILE_ARENA_PAGE) return &spile_memory;
  if (page == SPILE_RING_PAGE) return &ring_memory;
  page -= SPILE_FIRST_SEGMENT_PAGE;
  return page < SPILE_MAX_SEGMENTS ? &spile_segments[page] : NULL;
}

static int map_region(struct file* file, struct vm_area_struct* area) {
  char** region = region_at(area->vm_pgoff);
  const size_t size = area->vm_end - area->vm_start;
  if (!region || *region) return -EINVAL;
  char* memory = vmalloc_user(size);
  if (!memory) return -ENOMEM;
  smp_store_release(region, memory);
  if (region == &ring_memory) spile_ring_open(memory, size);
  return remap_vmalloc_range(area, memory, 0);
}

static int run_trigger(const struct spile_trigger* trigger) {
  struct spile_file_text file = {.value = spile_near(trigger->text)};
  return spile_run_now(&spile_script.handlers[trigger->handler], trigger->site,
                       trigger->text != 0 ? &file : NULL, false);
}

static int trigger_or_owe(unsigned command, const void __user* argument) {
  struct spile_trigger trigger;
  if (copy_from_user(&trigger, argument, sizeof trigger)) return -EFAULT;
  if (trigger.handler >= spile_script.handler_count || !spile_script.handlers[trigger.handler].body)
    return -EINVAL;
  struct debt* debt = NULL;
  if (command == SPILE_OWE) {
    debt = kmalloc(sizeof *debt, GFP_KERNEL);
    if (!debt) return -ENOMEM;
    debt->trigger = trigger;
    list_add_tail(&debt->link, &debts);
    return 0;
  }
  list_for_each_entry(debt, &debts, link) {
    if (debt->trigger.site != trigger.site) continue;
    list_del(&debt->link);
    kfree(debt);
    break;
  }
  return run_trigger(&trigger);
}

// Embedded C may have to undo in an `end` handler what it did in `begin`, or the kernel would be left
// with pointers into this module.
static void clear_debts(bool by_running) {
  while (!list_empty(&debts)) {
    struct debt* debt = list_first_entry(&debts, struct debt, link);
    if (by_running) run_trigger(&debt->trigger);
    list_del(&debt->link);
    kfree(debt);
  }
}

static int serve(const void __user* argument) {
  spile_word request[3];
  if (copy_from_user(request, argument, sizeof request)) return -EFAULT;
  if (request[0] == SPILE_READ_MEMORY) {
    if (request[2] > sizeof spile_arena.exchange) return -EINVAL;
    return copy_from_kernel_nofault(spile_arena.exchange, (void*)request[1], request[2]) ? -EFAULT : 0;
  }
  spile_arena.exchange[0] = request[0] == SPILE_READ_TASK ? spile_task() : spile_pid_tgid();
  return 0;
}

static int attach_requested(const void __user* argument) {
  struct spile_attachment* request = memdup_user(argument, sizeof *request);
  if (IS_ERR(request)) return (int)PTR_ERR(request);
  const int result = spile_attach(request);
  kfree(request);
  return result;
}

static long obey(struct file* file, unsigned command, unsigned long address) {
  void __user* argument = (void __user*)address;
  if (!spile_memory || !ring_memory) return -EINVAL;
  switch (command) {
    case SPILE_ATTACH: return attach_requested(argument);
    case SPILE_DETACH_ALL: spile_detach_all(); return 0;
    case SPILE_TRIGGER:
    case SPILE_OWE: return trigger_or_owe(command, argument);
    case SPILE_FORGIVE: clear_debts(false); return 0;
    case SPILE_NARROW: return copy_from_user(&spile_cgroup, argument, sizeof spile_cgroup) ? -EFAULT : 0;
    case SPILE_SERVE: return serve(argument);
    case SPILE_COUNT_MISSES:
      return copy_to_user(argument, spile_misses, spile_script.handler_count * sizeof *spile_misses) ? -EFAULT
                                                                                                     : 0;
    case SPILE_NAME_SYMBOLS: return spile_name_symbols(argument);
    default: return -ENOTTY;
  }
}

static int release_channel(struct inode* inode, struct file* file) {
  if (spile_memory) WRITE_ONCE(spile_arena.enabled, 0);
  spile_detach_all();
  clear_debts(true);
  return 0;
}

static const struct file_operations channel_operations = {
    .owner = THIS_MODULE,
    .mmap = map_region,
    .poll = spile_ring_poll,
    .unlocked_ioctl = obey,
    .release = release_channel,
};

static int open_channel(void) {
  const int descriptor = get_unused_fd_flags(O_CLOEXEC);
  if (descriptor < 0) return descriptor;
  struct file* file = put_user(descriptor, (int __user*)channel)
                          ? ERR_PTR(-EFAULT)
                          : anon_inode_getfile("[spile]", &channel_operations, NULL, O_RDWR);
  if (IS_ERR(file)) {
    put_unused_fd(descriptor);
    return (int)PTR_ERR(file);
  }
  fd_install(descriptor, file);
  return 0;
}

static int __init start_module(void) {
  if (channel == 0) {
    pr_err("%s: only staprun can load this module\n", THIS_MODULE->name);
    return -EINVAL;
  }
  spile_misses = kvcalloc(spile_script.handler_count + 1, sizeof *spile_misses, GFP_KERNEL);
  const int result = spile_misses ? open_channel() : -ENOMEM;
  if (result != 0) kvfree(spile_misses);
  return result;
}
module_init(start_module);

static void __exit end_module(void) {
  spile_ring_close();
  spile_finish_signals();
  spile_forget_symbols();
  for (unsigned long page = 0; region_at(page); ++page) vfree(*region_at(page));
  kvfree(spile_misses);
}
module_exit(end_module);
