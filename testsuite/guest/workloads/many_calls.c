// Makes a few hundred harmless system calls, each with arguments that differ from one another.
#include "raw_calls.h"

static long space[1024];
#define OUT ((long)space)

static void use_paths(void) {
  CALL(open, NOWHERE, 02100002, 0), CALL(open, NOWHERE, 01101, 0640), CALL(openat, HERE, NOWHERE, 02000000);
  CALL(openat, BAD, OTHER, 0302, 0600), CALL(creat, NOWHERE, 0604), CALL(access, NOWHERE, 6);
  CALL(faccessat, HERE, NOWHERE, 0), CALL(faccessat2, BAD, NOWHERE, 1, 0x200), CALL(chdir, NOWHERE);
  CALL(chroot, NOWHERE), CALL(mkdir, NOWHERE, 0755), CALL(mkdirat, HERE, NOWHERE, 0700), CALL(rmdir, NOWHERE);
  CALL(unlink, NOWHERE), CALL(unlinkat, HERE, NOWHERE, 0x200), CALL(rename, NOWHERE, OTHER);
  CALL(renameat, HERE, NOWHERE, BAD, OTHER), CALL(renameat2, BAD, NOWHERE, HERE, OTHER, 2);
  CALL(link, NOWHERE, OTHER), CALL(linkat, HERE, NOWHERE, BAD, OTHER, 0x400), CALL(symlink, NOWHERE, OTHER);
  CALL(symlinkat, NOWHERE, HERE, OTHER), CALL(readlink, NOWHERE, OUT, 64),
      CALL(readlinkat, HERE, NOWHERE, OUT, 9);
  CALL(chmod, NOWHERE, 04711), CALL(fchmodat, HERE, NOWHERE, 0444), CALL(chown, NOWHERE, 5, 6);
  CALL(lchown, NOWHERE, 7, 8), CALL(fchownat, HERE, NOWHERE, 5, -1, 0x100), CALL(truncate, NOWHERE, 99);
  CALL(stat, NOWHERE, OUT), CALL(lstat, NOWHERE, OUT), CALL(statfs, NOWHERE, OUT), CALL(acct, NOWHERE);
  CALL(statx, HERE, NOWHERE, 0x100, 0x200, OUT), CALL(getxattr, NOWHERE, OTHER, OUT, 8);
  CALL(lgetxattr, NOWHERE, OTHER, OUT, 8), CALL(listxattr, NOWHERE, OUT, 5),
      CALL(llistxattr, NOWHERE, OUT, 6);
  CALL(setxattr, NOWHERE, OTHER, TEXT("value"), 5, 1), CALL(lsetxattr, NOWHERE, OTHER, TEXT("value"), 3, 2);
  CALL(removexattr, NOWHERE, OTHER), CALL(lremovexattr, NOWHERE, OTHER), CALL(swapoff, NOWHERE);
  CALL(mount, OTHER, NOWHERE, TEXT("tmpfs"), 9, TEXT("size=1")), CALL(umount2, NOWHERE, 2);
  CALL(pivot_root, NOWHERE, OTHER), CALL(inotify_add_watch, BAD, NOWHERE, 0x102), CALL(getcwd, OUT, 1000);
  CALL(execve, NOWHERE, LIST(TEXT("a"), TEXT("b c"), 0), LIST(TEXT("A=1"), TEXT("B=2"), 0));
}

static void use_descriptors(void) {
  CALL(pipe2, OUT, 02004000), CALL(write, 4, TEXT("one\ttwo"), 7), CALL(read, 3, OUT, 100), CALL(dup, 3);
  CALL(dup2, 3, 20), CALL(dup3, 4, 21, 02000000), CALL(close, 20), CALL(close, -1), CALL(lseek, BAD, -5, 2);
  CALL(readv, BAD, OUT, 2), CALL(writev, BAD, OUT, 3), CALL(fsync, BAD), CALL(fdatasync, BAD),
      CALL(syncfs, BAD);
  CALL(fchdir, BAD), CALL(fchmod, BAD, 0666), CALL(fchown, BAD, 1, 2), CALL(ftruncate, BAD, 4096);
  CALL(fstat, BAD, OUT), CALL(fstatfs, BAD, OUT), CALL(flock, BAD, 6), CALL(fcntl, BAD, 4, 0);
  CALL(getdents64, BAD, OUT, 512), CALL(ioctl, BAD, 0x5401, OUT), CALL(sendfile, BAD, 78, 0, 10);
  CALL(splice, BAD, 0, 78, 0, 11, 5), CALL(tee, BAD, 78, 12, 0), CALL(copy_file_range, BAD, 0, 78, 0, 13, 0);
  CALL(fgetxattr, BAD, OTHER, OUT, 8), CALL(flistxattr, BAD, OUT, 4), CALL(fremovexattr, BAD, OTHER);
  CALL(poll, 0, 0, 1), CALL(epoll_create, 5), CALL(epoll_create1, 02000000), CALL(epoll_ctl, BAD, 2, 3, 0);
  CALL(epoll_wait, BAD, OUT, 4, -1), CALL(epoll_pwait, BAD, OUT, 4, 9, 0, 8), CALL(eventfd2, 3, 04000);
  CALL(inotify_init1, 04000), CALL(inotify_rm_watch, BAD, 3), CALL(timerfd_create, 1, 04000);
  CALL(timerfd_gettime, BAD, OUT), CALL(memfd_create, OTHER, 1), CALL(setns, BAD, 0x40000000);
  CALL(close_range, 70, 80, 4), CALL(pidfd_open, NO_TASK, 0), CALL(io_uring_enter, BAD, 1, 2, 1, 0, 0);
}

static void use_memory(void) {
  CALL(brk, 0), CALL(mprotect, PAGE, 4096, 5), CALL(munmap, PAGE, 8192), CALL(msync, PAGE, 4096, 4);
  CALL(madvise, PAGE, 4096, 4), CALL(mlock, PAGE, 1), CALL(munlock, PAGE, 2), CALL(mlock2, PAGE, 3, 1);
  CALL(mincore, PAGE, 4096, OUT), CALL(munlockall), CALL(mremap, PAGE, 4096, 8192, 3, 2 * PAGE);
}

static void use_tasks(void) {
  CALL(getpid), CALL(getppid), CALL(gettid), CALL(getuid), CALL(geteuid), CALL(getgid), CALL(getegid);
  CALL(getpgrp), CALL(getpgid, NO_TASK), CALL(getsid, NO_TASK), CALL(setpgid, NO_TASK, 5), CALL(umask, 027);
  CALL(setuid, 0), CALL(setgid, 0), CALL(setreuid, -1, 0), CALL(setresgid, -1, 0, -1), CALL(getgroups, 0, 0);
  CALL(kill, NO_TASK, 15), CALL(tkill, NO_TASK, 10), CALL(tgkill, NO_TASK, NO_TASK + 1, 9), CALL(alarm, 0);
  CALL(wait4, NO_TASK, 0, 3, 0), CALL(waitid, 1, NO_TASK, OUT, 5, 0), CALL(sched_yield), CALL(unshare, 0x400);
  CALL(getpriority, 0, NO_TASK), CALL(setpriority, 1, NO_TASK, -3), CALL(sched_getscheduler, NO_TASK);
  CALL(sched_get_priority_max, 1), CALL(sched_get_priority_min, 2), CALL(sched_getparam, NO_TASK, OUT);
  CALL(sched_getaffinity, NO_TASK, 128, OUT), CALL(getrlimit, 7, OUT), CALL(prlimit64, NO_TASK, 3, 0, OUT);
  CALL(getrusage, -1, OUT), CALL(uname, OUT), CALL(set_tid_address, OUT), CALL(getcpu, OUT, OUT + 8, 0);
  CALL(gettimeofday, OUT, 0), CALL(clock_gettime, 1, OUT), CALL(clock_getres, 7, OUT),
      CALL(getitimer, 2, OUT);
  CALL(nanosleep, LIST(0, 1500), 0), CALL(clock_nanosleep, 1, 1, LIST(1, 5), 0), CALL(timer_delete, 9);
  CALL(futex, OUT, 129, 3), CALL(rt_sigprocmask, 1, LIST(0x4002, 0), 0, 8), CALL(rt_sigpending, OUT, 8);
  CALL(msgget, 0x1234, 0), CALL(shmdt, PAGE), CALL(msgsnd, BAD, OUT, 4, 04000), CALL(mq_unlink, OTHER);
}

static void use_sockets(void) {
  const long loopback = (long)(const unsigned char[16]){2, 0, 0x1f, 0x90, 127, 0, 0, 1};  // port 8080
  CALL(socket, 2, 02000001, 6), CALL(socketpair, 1, 2, 0, OUT), CALL(bind, BAD, loopback, 16);
  CALL(connect, BAD, loopback, 16), CALL(listen, BAD, 128), CALL(accept4, BAD, 0, 0, 04000),
      CALL(shutdown, BAD, 1);
  CALL(getsockname, BAD, OUT, OUT + 64), CALL(getpeername, BAD, OUT, OUT + 64),
      CALL(setsockopt, BAD, 6, 1, OUT, 4);
  CALL(getsockopt, BAD, 1, 4, OUT, OUT + 64), CALL(sendto, BAD, TEXT("hello"), 5, 0x4040, loopback, 16);
  CALL(recvfrom, BAD, OUT, 50, 2, 0, 0), CALL(sendmsg, BAD, OUT, 0x40), CALL(recvmsg, BAD, OUT, 0x100);
#ifdef __i386__
  CALL(socketcall, 3, LIST(BAD + 1, loopback, 16)), CALL(socketcall, 4, LIST(BAD + 1, 5));
  CALL(socketcall, 9, LIST(BAD + 1, TEXT("hello"), 4, 0x40)), CALL(ipc, 13, 0x1235, 0),
      CALL(ipc, 22, 0, 0, 0, PAGE);
#endif
}

// Calls whose arguments lie in other registers in the two conventions.
static void use_wide_offsets(void) {
#ifdef __LP64__
  CALL(pread64, BAD, OUT, 9, 0x500000006), CALL(pwrite64, BAD, TEXT("abc"), 3, 0x500000007);
  CALL(fallocate, BAD, 1, 0x100000002, 0x300000004), CALL(readahead, BAD, 0x100000002, 3);
  CALL(fadvise64, BAD, 0x100000002, 3, 4), CALL(sync_file_range, BAD, 0x100000002, 3, 2);
  CALL(mmap, 0, 4096, 3, 0x22, -1, 0), CALL(newfstatat, HERE, NOWHERE, OUT, 0x100), CALL(accept, BAD, 0, 0);
#elif defined(__arm__)
  // A pair of registers starts at an even one.
  CALL(pread64, BAD, OUT, 9, 0, 6, 5), CALL(pwrite64, BAD, TEXT("abc"), 3, 0, 7, 5),
      CALL(fallocate, BAD, 1, 2, 1, 4, 3);
  CALL(readahead, BAD, 0, 2, 1, 3), CALL(mmap2, 0, 4096, 3, 0x22, -1, 0), CALL(ftruncate64, BAD, 0, 2, 1);
  CALL(fstatat64, HERE, NOWHERE, OUT, 0x100), CALL(clock_nanosleep_time64, 1, 1, LIST(1, 0, 6, 0), 0);
#else
  CALL(pread64, BAD, OUT, 9, 6, 5), CALL(pwrite64, BAD, TEXT("abc"), 3, 7, 5),
      CALL(fallocate, BAD, 1, 2, 1, 4, 3);
  CALL(readahead, BAD, 2, 1, 3), CALL(fadvise64_64, BAD, 2, 1, 3, 0, 4),
      CALL(sync_file_range, BAD, 2, 1, 3, 0, 2);
  CALL(mmap2, 0, 4096, 3, 0x22, -1, 0), CALL(mmap, LIST(0, 8192, 1, 2, BAD, 0)), CALL(ftruncate64, BAD, 2, 1);
  CALL(fstatat64, HERE, NOWHERE, OUT, 0x100), CALL(chown32, NOWHERE, 70000, 6), CALL(getuid32);
  CALL(clock_nanosleep_time64, 1, 1, LIST(1, 0, 6, 0), 0), CALL(waitpid, NO_TASK, 0, 1);
#endif
}

ENTRY void start(void) {
  space[0] = 0;
  CALL(close_range, 3, 1000, 0);
  use_paths(), use_descriptors(), use_memory(), use_tasks(), use_sockets(), use_wide_offsets();
  CALL(exit_group, 0);
}
