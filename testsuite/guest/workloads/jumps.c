// Calls that end in unusual ways, and parameters that only a prologue puts in memory.
#include <errno.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <unistd.h>

enum { page = 4096, pages = 300 };

static jmp_buf landing;

// The calls with depths 0 and 1 never return.
long escape(long depth) {
  if (depth == 0) longjmp(landing, 1);
  if (depth == 2) {
    if (setjmp(landing) != 0) return 20;
  }
  return escape(depth - 1) + 10;
}

long scale(double factor, int n) { return (long)(factor * n); }

void touch(volatile char* memory) {
  for (long i = 0; i < pages; i++) memory[i * page] = 1;
}

void failed(void) {}

int main(void) {
  touch(mmap(NULL, (size_t)pages * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  if (close(-1) != 0 && errno != 0) failed();
  return escape(3) + scale(2.5, 42) == 135 ? 0 : 1;
}
