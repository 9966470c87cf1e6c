// For embedded C that does not compile with interface.h alone: the headers of subsystems, and names that
// older kernels and SystemTap's runtime had. The headers are slow to read, and a script may have names
// like these of its own.
#pragma once

#include <asm/syscall.h>
#include <linux/blk-mq.h>
#include <linux/blkdev.h>
#include <linux/compat.h>
#include <linux/fdtable.h>
#include <linux/fs_struct.h>
#include <linux/if_ether.h>
#include <linux/inet.h>
#include <linux/interrupt.h>
#include <linux/mman.h>
#include <linux/mount.h>
#include <linux/netdevice.h>
#include <linux/pagemap.h>
#include <linux/pid_namespace.h>
#include <linux/sched/clock.h>
#include <linux/swap.h>
#include <linux/tty.h>
#include <net/ipv6.h>
#include <net/tcp.h>
#include <net/udp.h>

// Linux 5.6 dropped these.
typedef long time_t;
struct timeval {
  long tv_sec, tv_usec;
};
#define timespec timespec64
#define timespec_to_ns timespec64_to_ns
#define getnstimeofday ktime_get_real_ts64
#define ktime_get_ts ktime_get_ts64

static __maybe_unused void do_gettimeofday(struct timeval* now) {
  const u64 microseconds = ktime_get_real_fast_ns() / NSEC_PER_USEC;
  *now = (struct timeval){(long)(microseconds / USEC_PER_SEC), (long)(microseconds % USEC_PER_SEC)};
}

// Linux 7 dropped this.
static __maybe_unused char* spile_strncpy(char* to, const char* from, size_t size) {
  const size_t length = strnlen(from, size);
  memcpy(to, from, length);
  memset(to + length, 0, size - length);
  return to;
}
#undef strncpy
#define strncpy spile_strncpy

#define NIPQUAD_FMT "%u.%u.%u.%u"
#define NIPQUAD(address)                                                              \
  ((const u8*)&(address))[0], ((const u8*)&(address))[1], ((const u8*)&(address))[2], \
      ((const u8*)&(address))[3]
#define ACCESS_ONCE(place) (*(volatile typeof(place)*)&(place))
#define fcheck_files files_lookup_fd_raw
#define fcheck(descriptor) fcheck_files(current->files, descriptor)
#define f_dentry f_path.dentry
#define f_vfsmnt f_path.mnt
#define mmap_sem mmap_lock
#define probe_kernel_read(to, from, size) (spile_read_bytes(NULL, 0, to, (long)(from), size) ? -EFAULT : 0)

// SystemTap's runtime.
#define _stp_kmalloc(size) kmalloc(size, GFP_ATOMIC | __GFP_NOWARN)
#define _stp_kzalloc(size) kzalloc(size, GFP_ATOMIC | __GFP_NOWARN)
#define _stp_kmalloc_gfp kmalloc
#define _stp_kzalloc_gfp kzalloc
#define _stp_kfree kfree
#define _stp_vzalloc vzalloc
#define _stp_vfree vfree
#define _stp_gettimeofday_ns ktime_get_real_fast_ns
#define _stp_is_compat_task in_compat_syscall
#define _stp_syscall_get_nr syscall_get_nr
#define REG_IP(registers) ((registers)->SPILE_PC)
#define REG_SP(registers) ((registers)->SPILE_SP)
#define STP_DEFINE_SPINLOCK DEFINE_RAW_SPINLOCK
#define stp_spin_lock raw_spin_lock
#define stp_spin_unlock raw_spin_unlock
#define stp_spin_lock_irqsave raw_spin_lock_irqsave
#define stp_spin_unlock_irqrestore raw_spin_unlock_irqrestore
