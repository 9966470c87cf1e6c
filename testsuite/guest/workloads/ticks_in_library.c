// Built once as a library and once as a program that calls it for ever. TICK tells one build from another.
#include <unistd.h>

#ifndef TICK
#define TICK 0
#endif

#ifdef AS_LIBRARY
__attribute__((noinline)) int in_library(void) { return TICK; }
#else
int in_library(void);
static volatile int seen;

__attribute__((noinline)) int in_program(void) { return seen = 0, TICK; }

int main(void) {
  for (;;) {
    seen = in_program();
    seen = in_library();
    usleep(20000);
  }
}
#endif
