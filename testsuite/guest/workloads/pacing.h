// Clocks and synchronisation for workloads that must give the same answer on a machine of any speed.
#pragma once

#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define MUST(call) must((long)(call), #call)

static inline long must(long result, const char* what) {
  if (result < 0) err(1, "%s", what);
  return result;
}

static inline long now_us(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static inline void spin_us(long duration) {
  for (const long until = now_us() + duration; now_us() < until;) {
  }
}

// Never sleeps itself, so it adds no wake-up to what is measured.
static inline void until_asleep(pid_t thread) {
  char path[40];
  snprintf(path, sizeof path, "/proc/%d/stat", thread);
  const int file = MUST(open(path, O_RDONLY));
  for (char line[100] = ""; !strstr(line, ") S "); sched_yield()) MUST(pread(file, line, sizeof line - 1, 0));
  close(file);
}

// Like fork(), and names the child.
static inline pid_t fork_as(const char* name) {
  fflush(stdout);
  const pid_t child = MUST(fork());
  if (child == 0) prctl(PR_SET_NAME, name);
  return child;
}

#ifdef __x86_64__
static inline long system_call_32(long number, long first, long second, long third) {
  __asm__ volatile("int $0x80" : "+a"(number) : "b"(first), "c"(second), "d"(third) : "memory");
  return number;
}
#define read_as_32_bit(file, buffer, size) system_call_32(3, file, (long)(buffer), size)
#define poll_as_32_bit(ms) system_call_32(168, 0, 0, ms)
#define LOW_ADDRESSES MAP_32BIT
#else
// Only on x86 can a 64-bit program make the calls of 32-bit ones.
#define read_as_32_bit read
#define poll_as_32_bit(ms) poll(NULL, 0, ms)
#define LOW_ADDRESSES 0
#endif
