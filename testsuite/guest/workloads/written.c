// Prints ten arguments and a structure, all of which are zero unless a script has written them.
#include <stdio.h>

struct memory {
  void* pointer;
  long wide;
  int plain;
  short narrow;
  char byte, cut[8], whole[8];
};

__attribute__((noipa)) void show_arguments(long a, long b, long c, long d, long e, long f, long g, long h,
                                           long i, long j) {
  printf("%ld %ld %ld %ld %ld %ld %ld %ld %ld %ld\n", a, b, c, d, e, f, g, h, i, j);
}

__attribute__((noipa)) void show_memory(struct memory* m) {
  printf("%p %ld %d %d %c %s %s\n", m->pointer, m->wide, m->plain, m->narrow, m->byte, m->cut, m->whole);
}

int main(void) {
  struct memory memory = {0};
  show_arguments(0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
  show_memory(&memory);
  return 0;
}
