// Makes the system calls whose arguments mean different things by operation, or pack several things into one.
// Nearly all name a task, file or object that does not exist, and so change nothing.
#include "raw_calls.h"

enum { NO_KEY = 999, UNREADABLE = 8 };

static void use_keys(void) {
  const long type = TEXT("user"), payload = TEXT("abc");
  CALL(keyctl, 0, -4, 0), CALL(keyctl, 1, UNREADABLE), CALL(keyctl, 2, NO_KEY, payload, 3);
  CALL(keyctl, 3, NO_KEY), CALL(keyctl, 4, NO_KEY, 5, -1), CALL(keyctl, 5, NO_KEY, 0x3f010000);
  CALL(keyctl, 6, NO_KEY, PAGE, 64), CALL(keyctl, 7, NO_KEY), CALL(keyctl, 8, NO_KEY, -3);
  CALL(keyctl, 9, NO_KEY, -2), CALL(keyctl, 10, NO_KEY, type, payload, -1), CALL(keyctl, 11, NO_KEY, PAGE, 9);
  CALL(keyctl, 12, NO_KEY, payload, 3, -5), CALL(keyctl, 13, NO_KEY, 30, -5), CALL(keyctl, 14, -1);
  CALL(keyctl, 15, NO_KEY, 60), CALL(keyctl, 16, NO_KEY), CALL(keyctl, 17, NO_KEY, PAGE, 7);
  CALL(keyctl, 19, NO_KEY, 30, 126, -4), CALL(keyctl, 20, NO_KEY, PAGE, 2, -4), CALL(keyctl, 21, NO_KEY);
  CALL(keyctl, 22, 5, NO_KEY), CALL(keyctl, 200, 1, 2, 3, 4);
  CALL(add_key, type, OTHER, payload, 3, NO_KEY), CALL(request_key, type, OTHER, 0, NO_KEY);
}

static void control_the_process(void) {
  CALL(prctl, 1, 0), CALL(prctl, 1, 15), CALL(prctl, 2, PAGE), CALL(prctl, 3), CALL(prctl, 4, 1),
      CALL(prctl, 7);
  CALL(prctl, 8, 0), CALL(prctl, 15, TEXT("packed_calls")), CALL(prctl, 16, PAGE), CALL(prctl, 21);
  CALL(prctl, 22, 9, PAGE), CALL(prctl, 23, 21), CALL(prctl, 24, 99), CALL(prctl, 25, PAGE), CALL(prctl, 27);
  CALL(prctl, 28, 0), CALL(prctl, 29, 50000), CALL(prctl, 30), CALL(prctl, 33, 1, 2, 0, 0), CALL(prctl, 34);
  CALL(prctl, 36, 0), CALL(prctl, 37, PAGE), CALL(prctl, 38, 0, 0, 0, 0), CALL(prctl, 39);
  CALL(prctl, 47, 1, 12, 0, 0), CALL(prctl, 999, 1, 2, 3, 4);
  for (int request = 1; request < 10; request++) CALL(ptrace, request, NO_TASK, PAGE, 10);
  for (int request = 12; request < 20; request++) CALL(ptrace, request, NO_TASK, 0, PAGE);
  CALL(ptrace, 24, NO_TASK, 0, 15), CALL(ptrace, 0x4200, NO_TASK, 0, 0x13),
      CALL(ptrace, 0x4201, NO_TASK, 0, PAGE);
  CALL(ptrace, 0x4202, NO_TASK, 0, PAGE), CALL(ptrace, 0x4204, NO_TASK, 1, PAGE);
  CALL(ptrace, 0x4206, NO_TASK, 0, 0x100001), CALL(ptrace, 0x4207, NO_TASK, 0, 0),
      CALL(ptrace, 999, NO_TASK, 1, 2);
  CALL(sched_setscheduler, NO_TASK, 0x40000001, PAGE), CALL(sched_setscheduler, NO_TASK, 3, PAGE);
  CALL(set_thread_area, INTS(99, 0x1000, 0xfffff, 0x51)), CALL(get_thread_area, INTS(99));
}

static void use_signals_and_timers(void) {
  const long room = sizeof(long) == 8;  // the fields of a siginfo start at the next long
  CALL(rt_sigqueueinfo, NO_TASK, 10, room ? INTS(10, 0, -1, 0, 5, 6, 7) : INTS(10, 0, -1, 5, 6, 7));
  CALL(rt_sigqueueinfo, NO_TASK, 10, room ? INTS(10, 0, 0, 0, 5, 6) : INTS(10, 0, 0, 5, 6));
  CALL(rt_sigqueueinfo, NO_TASK, 11, room ? INTS(11, 0, 1, 0, PAGE) : INTS(11, 0, 1, PAGE));
  CALL(rt_sigqueueinfo, NO_TASK, 17, room ? INTS(17, 0, 1, 0, 5, 6, 7) : INTS(17, 0, 1, 5, 6, 7));
  CALL(rt_sigqueueinfo, NO_TASK, 10, UNREADABLE);
  CALL(sigaltstack, LIST(PAGE, 2, 8192), 0), CALL(sigaltstack, LIST(PAGE, 1, 1), 0);
  CALL(sigaltstack, LIST(PAGE, 0, 1), 0), CALL(rt_sigaction, 9, LIST(PAGE, 0x10000004, 0, 0x4002, 0), 0, 8);
  CALL(timer_settime, BAD, 1, LIST(1, 2000, 3, 4000), 0),
      CALL(timerfd_settime, BAD, 1, LIST(1, 2000, 3, 4000), 0);
  CALL(futex, UNREADABLE, 0x189, 3, LIST(1, 2), 0, -1), CALL(futex, UNREADABLE, 0x109, 3, 0, 0, 1);
#ifndef __LP64__
  CALL(sigaction, 9, LIST(PAGE, 0x4002, 0x10000000, 0), 0), CALL(sigaction, 9, LIST(1, 0, 0, 0), 0);
#endif
}

static void use_files(void) {
  CALL(setxattr, NOWHERE, OTHER, TEXT("\x01\xfe"), 2, 0), CALL(setxattr, NOWHERE, OTHER, TEXT("text"), 5, 0);
  CALL(fsetxattr, BAD, OTHER, TEXT("a\0b"), 3, 1), CALL(lsetxattr, NOWHERE, OTHER, UNREADABLE, 3, 2);
  CALL(sysfs, 1, TEXT("nofs")), CALL(sysfs, 2, 999, PAGE), CALL(sysfs, 3), CALL(sysfs, 9, 1, 2);
  CALL(quotactl, 0x80000800, NOWHERE, 5, WIDE(1, 2, 3, 4, 5, 6, 7, 8, 1));
  CALL(quotactl, 0x80000601, NOWHERE, 5, WIDE(1, 2, 0x300000001)),
      CALL(quotactl, 0x80000200, NOWHERE, 2, OTHER);
  CALL(quotactl, 0x80000700, NOWHERE, 5, PAGE);
  CALL(pipe2, INTS(5, 6), 0), CALL(pipe2, UNREADABLE, 0), CALL(pipe2, UNREADABLE, 04000);
}

static void use_memory(void) {
  CALL(msgctl, BAD, 0x100, 0), CALL(shmctl, BAD, 0x102, PAGE), CALL(semctl, BAD, 1, 0x110, 5),
      CALL(msgctl, BAD, 2, 0);
  CALL(set_mempolicy, 0x8002, UNREADABLE, 8), CALL(mbind, PAGE, 4096, 0x4003, UNREADABLE, 8, 1);
  CALL(memfd_create, UNREADABLE, 0x54000004), CALL(shmget, 0x1234, 0, 04600);
#ifdef __LP64__
  CALL(mmap, 0, 0, 3, 0x54040022, -1, 0), CALL(mmap, 0, 0, 1, 3, BAD, 3 * 4096);
#else
  CALL(mmap2, 0, 0, 3, 0x54040022, -1, 0), CALL(mmap2, 0, 0, 1, 3, BAD, 3);
  CALL(mmap, LIST(0, 0, 1, 3, BAD, 3 * 4096));
#endif
}

ENTRY void start(void) {
  use_keys(), control_the_process(), use_signals_and_timers(), use_files(), use_memory();
  CALL(exit_group, 0);
}
