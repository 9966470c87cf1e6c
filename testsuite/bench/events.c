// Causes a known number of events, and prints on stderr how many nanoseconds each took.
//
//   events read|call|deep|switch|send COUNT [PAUSE]
//
// A `read` takes one byte from /dev/zero. A `call` is to visit(), with the arguments 0 to COUNT - 1, and
// a `deep` one has 20 frames. A `switch` is from one thread to another. A `send` is of a datagram to itself.
// With PAUSE, the turns of a loop that follows each read, it runs at an ordinary priority. A thread has the
// name "timed" only while it makes events, which lets a script count those alone.
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

static long count, pause_turns;
static int zeros;

__attribute__((noipa)) long visit(long number) { return number * 3; }

static long now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void set_timed(int is_timed) { prctl(PR_SET_NAME, is_timed ? "timed" : "events"); }

static void make_reads(void) {
  char byte;
  set_timed(1);
  for (long done = 0; done < count; ++done) {
    if (read(zeros, &byte, 1) != 1) err(1, "read");
    for (long turn = 0; turn < pause_turns; ++turn) asm volatile("");
  }
  set_timed(0);
}

static void make_calls(void) {
  for (long number = 0; number < count; ++number) visit(number);
}

__attribute__((noipa)) static void descend(int levels) {
  if (levels > 1) {
    descend(levels - 1);
  } else {
    make_calls();
  }
  asm volatile("");  // keeps the frame
}

static void make_deep_calls(void) { descend(15); }

static void* take_turns(void* unused) {
  set_timed(1);
  for (long done = 0; done < count; done += 2) sched_yield();
  set_timed(0);
  return unused;
}

static void make_switches(void) {
  pthread_t other;
  if (pthread_create(&other, NULL, take_turns, NULL) != 0) errx(1, "pthread_create");
  take_turns(NULL);
  pthread_join(other, NULL);
}

static void make_sends(void) {
  struct sockaddr_in self = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  socklen_t size = sizeof self;
  int channel = socket(AF_INET, SOCK_DGRAM, 0);
  if (bind(channel, &self, size) || getsockname(channel, &self, &size) || connect(channel, &self, size))
    err(1, "socket");
  char byte = 0;
  for (long done = 0; done < count; ++done)
    if (send(channel, &byte, 1, 0) != 1 || recv(channel, &byte, 1, 0) != 1) err(1, "send");
}

int main(int argc, char** argv) {
  count = argc >= 3 ? strtol(argv[2], NULL, 10) : 0;
  if (count <= 0) errx(2, "usage: events read|call|deep|switch|send COUNT [PAUSE]");
  void (*make)(void) = strcmp(argv[1], "call") == 0     ? make_calls
                       : strcmp(argv[1], "deep") == 0   ? make_deep_calls
                       : strcmp(argv[1], "switch") == 0 ? make_switches
                       : strcmp(argv[1], "send") == 0   ? make_sends
                                                        : make_reads;
  zeros = open("/dev/zero", O_RDONLY);
  // On one CPU, this keeps the tracer from running until the clock has stopped.
  struct sched_param urgent = {.sched_priority = 1};
  if (argc > 3) {
    pause_turns = strtol(argv[3], NULL, 10);
  } else if (sched_setscheduler(0, SCHED_FIFO, &urgent) != 0) {
    err(1, "sched_setscheduler");
  }

  long began = now_ns();
  make();
  double each = (double)(now_ns() - began) / (double)count;
  fprintf(stderr, "process %d, file %d: %.1f ns per event\n", getpid(), zeros, each);
  return 0;
}
