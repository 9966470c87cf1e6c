// The whole of a system: it starts three units, of which one is slow, makes its root writable, and shuts
// down. It closes descriptor 4242 thirty times while the root is read-only, and twelve times after.
#include <signal.h>
#include <stddef.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/reboot.h>
#include <sys/wait.h>
#include <unistd.h>

static void mark(int times) {
  while (times-- > 0) close(4242);
}

static void run_unit(const char* name, void (*work)(void)) {
  const pid_t unit = fork();
  if (unit == 0) {
    prctl(PR_SET_NAME, name);
    work();
    _exit(0);
  }
  waitpid(unit, NULL, 0);
}

static void quick(void) { mark(15); }
static void slow(void) { sleep(2); }

static void start_up(void) {
  run_unit("first-unit", quick);
  run_unit("slow-unit", slow);
  run_unit("last-unit", quick);
}

int main(void) {
  run_unit("start-up", start_up);
  mount(NULL, "/", NULL, MS_REMOUNT, NULL);
  mark(12);
  kill(-1, SIGTERM);
  while (wait(NULL) > 0) {
  }
  mount(NULL, "/", NULL, MS_REMOUNT | MS_RDONLY, NULL);
  sync();
  return reboot(RB_POWER_OFF);
}
