// Calls that nest in a known way. Built with -DLIBRARY, it is the library that they pass through.
//
//   nested LIBRARY TIMES DEPTH [stop]
//
// main -> descend (DEPTH times) -> through_library -> library_inner -> call_back -> leaf, which calls
// getppid().
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

// The empty statement after a call keeps it from becoming a jump.
#define AFTER_CALL __asm__ volatile("" ::: "memory")
#define OWN_FRAME __attribute__((noinline, noipa))

#ifdef LIBRARY

static OWN_FRAME void library_inner(void (*callback)(void)) {
  callback();
  AFTER_CALL;
}

void through_library(void (*callback)(void)) {
  library_inner(callback);
  AFTER_CALL;
}

#else

static void (*through_library)(void (*)(void));
static int stops;

OWN_FRAME void leaf(void) {
  getppid();
  if (stops) kill(getpid(), SIGSTOP);
  AFTER_CALL;
}

OWN_FRAME void call_back(void) {
  leaf();
  AFTER_CALL;
}

OWN_FRAME void descend(long depth) {  // NOLINT(misc-no-recursion)
  depth > 1 ? descend(depth - 1) : through_library(call_back);
  AFTER_CALL;
}

int main(int argc, char** argv) {
  through_library = (void (*)(void (*)(void)))dlsym(dlopen(argv[1], RTLD_NOW), "through_library");
  stops = argc > 4;
  for (long count = strtol(argv[2], NULL, 10); count > 0; --count) descend(strtol(argv[3], NULL, 10));
  return 0;
}

#endif
