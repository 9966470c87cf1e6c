// Functions of the kernel that scripts often call, and that only read.
#pragma once

#include <linux/pid_namespace.h>
#include <linux/user_namespace.h>

// Only a handler that may sleep runs outside RCU.
#ifdef CONFIG_PREEMPT_RCU
SPILE_REPLACEMENT void __rcu_read_lock(void) {}
SPILE_REPLACEMENT void __rcu_read_unlock(void) {}
#endif
#define __local_bh_enable_ip(caller, amount) ((void)0)
#define local_bh_enable() ((void)0)
#define rcu_read_unlock_bh() ((void)0)

SPILE_REPLACEMENT ktime_t ktime_get(void) { return spile_monotonic_ns(); }
SPILE_REPLACEMENT u64 ktime_get_mono_fast_ns(void) { return spile_monotonic_ns(); }
SPILE_REPLACEMENT u64 ktime_get_real_fast_ns(void) { return spile_wall_clock_ns(); }
#define ktime_get_real ktime_get_real_fast_ns
#define ktime_get_real_ns ktime_get_real_fast_ns

static __always_inline struct timespec64 spile_split_time(u64 nanoseconds) {
  return (struct timespec64){nanoseconds / NSEC_PER_SEC, nanoseconds % NSEC_PER_SEC};
}
SPILE_REPLACEMENT void ktime_get_ts64(struct timespec64* now) {
  *now = spile_split_time(spile_monotonic_ns());
}
SPILE_REPLACEMENT void ktime_get_real_ts64(struct timespec64* now) {
  *now = spile_split_time(spile_wall_clock_ns());
}

// Scans of bitmaps, on which for_each_online_cpu() and its kin are built.
SPILE_REPLACEMENT unsigned long _find_next_bit(const unsigned long* words, unsigned long size,
                                               unsigned long start) {
  for (; start < size; start = (start | (BITS_PER_LONG - 1)) + 1) {
    const unsigned long rest = words[start / BITS_PER_LONG] >> start % BITS_PER_LONG;
    if (rest != 0) return min(start + __builtin_ctzl(rest), size);
  }
  return size;
}

SPILE_REPLACEMENT unsigned long _find_first_bit(const unsigned long* words, unsigned long size) {
  return _find_next_bit(words, size, 0);
}

SPILE_REPLACEMENT unsigned int __bitmap_weight(const unsigned long* words, unsigned int size) {
  unsigned int ones = 0;
  for (unsigned int index = 0; index < BITS_TO_LONGS(size); ++index) {
    const bool is_last = index + 1 == BITS_TO_LONGS(size);
    ones += __builtin_popcountl(words[index] & (is_last ? BITMAP_LAST_WORD_MASK(size) : ~0UL));
  }
  return ones;
}

SPILE_REPLACEMENT pid_t pid_nr_ns(struct pid* pid, struct pid_namespace* space) {
  const bool is_visible =
      pid && space && space->level <= pid->level && pid->numbers[space->level].ns == space;
  return is_visible ? pid->numbers[space->level].nr : 0;
}

SPILE_REPLACEMENT struct pid_namespace* task_active_pid_ns(struct task_struct* task) {
  return ns_of_pid(task_pid(task));
}
SPILE_REPLACEMENT pid_t pid_vnr(struct pid* pid) { return pid_nr_ns(pid, task_active_pid_ns(current)); }

SPILE_REPLACEMENT pid_t __task_pid_nr_ns(struct task_struct* task, enum pid_type type,
                                         struct pid_namespace* space) {
  return pid_nr_ns(type == PIDTYPE_PID ? task->thread_pid : task->signal->pids[type],
                   space ? space : task_active_pid_ns(current));
}

#ifdef CONFIG_USER_NS
// What a namespace calls an id of the kernel's, or -1.
static __always_inline u32 spile_id_within(const struct uid_gid_map* map, u32 id) {
  const struct uid_gid_extent* extents =
      map->nr_extents <= UID_GID_MAP_MAX_BASE_EXTENTS ? map->extent : map->reverse;
  for (u32 index = 0; index < map->nr_extents; ++index) {
    const u32 distance = id - extents[index].lower_first;
    if (distance < extents[index].count) return extents[index].first + distance;
  }
  return -1;
}

extern int overflowuid, overflowgid;

SPILE_REPLACEMENT uid_t from_kuid(struct user_namespace* space, kuid_t id) {
  return spile_id_within(&space->uid_map, id.val);
}
SPILE_REPLACEMENT gid_t from_kgid(struct user_namespace* space, kgid_t id) {
  return spile_id_within(&space->gid_map, id.val);
}

SPILE_REPLACEMENT uid_t from_kuid_munged(struct user_namespace* space, kuid_t id) {
  const uid_t known = from_kuid(space, id);
  return known != (uid_t)-1 ? known : overflowuid;
}

SPILE_REPLACEMENT gid_t from_kgid_munged(struct user_namespace* space, kgid_t id) {
  const gid_t known = from_kgid(space, id);
  return known != (gid_t)-1 ? known : overflowgid;
}
#endif
