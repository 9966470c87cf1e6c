// Leaves a daemon behind that starts 20 workers, one after another. Each calls work() once, and then takes
// turns with the daemon on one CPU, which is when the kernel trades their events. The first process waits for
// the daemon.
#include <stdlib.h>
#include <sys/wait.h>

#include "pacing.h"

__attribute__((noinline, noipa)) void work(void) { __asm__ volatile(""); }

static void serve(void) {
  sleep(2);
  for (int worker = 0; worker < 20; worker++) {
    if (MUST(fork()) == 0) {
      work();
      for (int turn = 0; turn < worker % 3; turn++) sched_yield();
      _exit(0);
    }
    while (waitpid(-1, NULL, WNOHANG) == 0) sched_yield();
  }
}

int main(void) {
  cpu_set_t first;
  CPU_ZERO(&first);
  CPU_SET(0, &first);
  MUST(sched_setaffinity(0, sizeof first, &first));
  int ends[2];
  MUST(pipe(ends));
  if (MUST(fork()) == 0) {
    if (MUST(fork()) == 0) serve();
    _exit(0);
  }
  close(ends[1]);
  char nothing = 0;
  return (int)read(ends[0], &nothing, 1);
}
