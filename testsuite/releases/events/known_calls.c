// Calls leaf() with 0 to 999, through descend() three times over. Each leaf makes one lseek() that fails.
#include <sys/syscall.h>
#include <unistd.h>

// The empty statement after a call keeps it from becoming a jump.
#define AFTER_CALL __asm__ volatile("" ::: "memory")
#define OWN_FRAME __attribute__((noinline, noipa))

OWN_FRAME void leaf(long number) {
  syscall(SYS_lseek, -7, number, 0);
  AFTER_CALL;
}

OWN_FRAME void descend(long depth, long number) {  // NOLINT(misc-no-recursion)
  depth > 1 ? descend(depth - 1, number) : leaf(number);
  AFTER_CALL;
}

int main(void) {
  for (long number = 0; number < 1000; ++number) {
    descend(3, number);
    // The pauses let a script's timers run between the calls.
    if (number % 100 == 0) usleep(20000);
  }
  return 0;
}
