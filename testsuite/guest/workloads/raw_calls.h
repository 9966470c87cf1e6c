// Makes system calls with no C library, so that a workload also builds as a 32-bit program.
#pragma once

#include <asm/unistd.h>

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
