// Causes a known number of events, and prints on stderr how many nanoseconds each took.
//
//   events read|call COUNT
//
// A `read` takes one byte from /dev/zero. A `call` is to visit(), with the arguments 0 to COUNT - 1.
#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

__attribute__((noipa)) long visit(long number) { return number + 1; }

static long now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void make_reads(int file, long count) {
  char byte;
  while (count-- > 0)
    if (read(file, &byte, 1) != 1) err(1, "read");
}

static void make_calls(long count) {
  for (long number = 0; number < count;) number = visit(number);
}

int main(int argc, char** argv) {
  long count = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
  if (count <= 0) errx(2, "usage: events read|call COUNT");
  int calls = strcmp(argv[1], "call") == 0;
  int zeros = open("/dev/zero", O_RDONLY);
  // On one CPU, this keeps staprun from running until the clock has stopped.
  struct sched_param urgent = {.sched_priority = 1};
  if (sched_setscheduler(0, SCHED_FIFO, &urgent) != 0) err(1, "sched_setscheduler");

  long began = now_ns();
  calls ? make_calls(count) : make_reads(zeros, count);
  double each = (double)(now_ns() - began) / (double)count;
  fprintf(stderr, "process %d, file %d: %.1f ns per event\n", getpid(), zeros, each);
  return 0;
}
