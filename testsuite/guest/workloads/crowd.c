// crowd calls|sessions|renames|functions THREADS TIMES: threads that share the first CPU each make so many
// events, while a real-time thread takes that CPU from them every millisecond. A call is lseek(-7, turn,
// thread), a session is getsid(0), a rename calls the thread "renamed", and a function is step(thread, turn).
#include <pthread.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "pacing.h"

enum { most_threads = 32 };

static long times;
static int makes_calls, asks_for_sessions, renames;

__attribute__((noinline, noipa)) void step(long thread, long turn) {
  __asm__ volatile("" ::"r"(thread), "r"(turn));
}

static void* work(void* thread) {
  for (long turn = 0; turn < times; turn++) {
    if (makes_calls) {
      syscall(SYS_lseek, -7, turn, thread);
    } else if (asks_for_sessions) {
      syscall(SYS_getsid, 0);
    } else if (renames) {
      prctl(PR_SET_NAME, "renamed");
    } else {
      step((long)thread, turn);
    }
  }
  return NULL;
}

static void* preempt(void* unused) {
  MUST(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1}));
  for (;;) usleep(1000);
  return unused;
}

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  makes_calls = strcmp(argv[1], "calls") == 0;
  asks_for_sessions = strcmp(argv[1], "sessions") == 0;
  renames = strcmp(argv[1], "renames") == 0;
  const long count = strtol(argv[2], NULL, 10);
  times = strtol(argv[3], NULL, 10);
  if (count > most_threads) return 2;
  cpu_set_t first;
  CPU_ZERO(&first);
  CPU_SET(0, &first);
  MUST(sched_setaffinity(0, sizeof first, &first));

  pthread_t threads[most_threads + 1];
  for (long i = 0; i <= count; i++)
    if (pthread_create(&threads[i], NULL, i < count ? work : preempt, (void*)i) != 0) return 1;
  for (long i = 0; i < count; i++) pthread_join(threads[i], NULL);
  return 0;
}
