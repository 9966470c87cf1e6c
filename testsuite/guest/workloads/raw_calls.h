// Makes system calls with no C library, so that a workload also builds as a 32-bit program.
#pragma once

#include <asm/unistd.h>

// Arm lacks the older calls, which are then left out.
// NOLINTBEGIN(bugprone-reserved-identifier)
#ifdef __aarch64__
#define REGISTER "x"
#define NUMBER_REGISTER "x8"
enum {
  ABSENT = -1,
  __NR_open = ABSENT,
  __NR_creat = ABSENT,
  __NR_access = ABSENT,
  __NR_mkdir = ABSENT,
  __NR_rmdir = ABSENT,
  __NR_unlink = ABSENT,
  __NR_rename = ABSENT,
  __NR_link = ABSENT,
  __NR_symlink = ABSENT,
  __NR_readlink = ABSENT,
  __NR_chmod = ABSENT,
  __NR_chown = ABSENT,
  __NR_lchown = ABSENT,
  __NR_stat = ABSENT,
  __NR_lstat = ABSENT,
  __NR_dup2 = ABSENT,
  __NR_poll = ABSENT,
  __NR_epoll_create = ABSENT,
  __NR_epoll_wait = ABSENT,
  __NR_getpgrp = ABSENT,
  __NR_alarm = ABSENT,
  __NR_sysfs = ABSENT,
  __NR_set_thread_area = ABSENT,
  __NR_get_thread_area = ABSENT
};
#elif defined(__arm__)
#define REGISTER "r"
#define NUMBER_REGISTER "r7"
enum {
  ABSENT = -1,
  __NR_alarm = ABSENT,
  __NR_getrlimit = ABSENT,
  __NR_waitpid = ABSENT,
  __NR_mmap = ABSENT,
  __NR_set_thread_area = ABSENT,
  __NR_get_thread_area = ABSENT
};

// The compiler calls these, which a C library would have.
void* memset(void* to, int byte, unsigned count) {
  while (count-- != 0) ((volatile char*)to)[count] = (char)byte;
  return to;
}
void* memcpy(void* to, const void* from, unsigned count) {
  while (count-- != 0) ((volatile char*)to)[count] = ((const char*)from)[count];
  return to;
}
#endif
// NOLINTEND(bugprone-reserved-identifier)

#if defined(__x86_64__) || defined(__i386__)
#define ENTRY __attribute__((force_align_arg_pointer))
#else
#define ENTRY
#endif

static long call(long number, const long* arguments) {
  long result = 0;
#ifdef __x86_64__
  register long fourth __asm__("r10") = arguments[3];
  register long fifth __asm__("r8") = arguments[4];
  register long sixth __asm__("r9") = arguments[5];
  __asm__ volatile("syscall"
                   : "=a"(result)
                   : "a"(number), "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(fourth),
                     "r"(fifth), "r"(sixth)
                   : "rcx", "r11", "memory");
#elif defined(__aarch64__) || defined(__arm__)
  if (number == ABSENT) return 0;
  register long first __asm__(REGISTER "0") = arguments[0];
  register long second __asm__(REGISTER "1") = arguments[1];
  register long third __asm__(REGISTER "2") = arguments[2];
  register long fourth __asm__(REGISTER "3") = arguments[3];
  register long fifth __asm__(REGISTER "4") = arguments[4];
  register long sixth __asm__(REGISTER "5") = arguments[5];
  register long chosen __asm__(NUMBER_REGISTER) = number;
  __asm__ volatile("svc 0"
                   : "+r"(first)
                   : "r"(chosen), "r"(second), "r"(third), "r"(fourth), "r"(fifth), "r"(sixth)
                   : "memory");
  result = first;
#else
  long first = (long)arguments;
  __asm__ volatile("push %%ebp; mov 20(%%ebx), %%ebp; mov (%%ebx), %%ebx; int $0x80; pop %%ebp"
                   : "=a"(result), "+b"(first)
                   : "a"(number), "c"(arguments[1]), "d"(arguments[2]), "S"(arguments[3]), "D"(arguments[4])
                   : "memory");
#endif
  return result;
}

#define CALL(name, ...) call(__NR_##name, (const long[6]){__VA_ARGS__})
#define LIST(...) ((long)(const long[]){__VA_ARGS__})
// A copy on the stack, whose page is in memory.
#define TEXT(literal) ((long)(char[]){literal})
#define NOWHERE TEXT("/no/such \"file\"\n")
#define OTHER TEXT("/no/other")

enum { BAD = 77, NO_TASK = 999999, HERE = -100, PAGE = 0x10000 };
#define INTS(...) ((long)(const int[32]){__VA_ARGS__})
#define WIDE(...) ((long)(const long long[16]){__VA_ARGS__})
