// Functions whose arguments and calls are known, in the shapes that optimizers give them.
#include <stdlib.h>
#include <string.h>

#ifdef __clang__
#define OPAQUE __attribute__((noinline, weak))
#else
#define OPAQUE __attribute__((noipa))
#endif

struct shape {
  long sides;
  const char* name;
  unsigned filled : 1;
  int depth : 5;
};

volatile long sink;
long watched;
long total = 1234;

long other_file(long n);
long uneven(long n);

OPAQUE void note(long n) { sink = n; }
OPAQUE long plain(int a, int b) { return a + b; }
OPAQUE long mixed(double d, int n) { return (long)d + n; }
OPAQUE long inspect(const struct shape* s) { return s->sides; }

OPAQUE long descend(long depth) {
  if (depth == 0) return 0;
  const long below = descend(depth - 1);
  note(below);
  return below + 10;
}

OPAQUE void forgetful(long a) {
  if (a > 100) forgetful(a - 1);
  note(7);
  note(8);  // line: after the last use
  note(9);
}

static inline __attribute__((always_inline)) void both_ways(long n) { note(n); }
static void (*volatile both_ways_address)(long) = both_ways;

static __attribute__((noinline)) long cloned(const struct shape* s, long constant, long n) {
  note(s->sides * constant + n);
  return sink;
}

static __attribute__((noinline)) long twin(long n) { return sink = n + 1; }

OPAQUE long labelled(long n) {
  long turns = 0;
again:
  note(turns++);
  if (turns < n) goto again;
  return turns;
}

OPAQUE long calls_plain(void) { return plain(1, 2) + sink; }

int main(void) {
  struct shape square = {4, "square", 1, -3};
  note(plain(11, 22) + mixed(2.5, 42) + inspect(&square) + descend(3) + labelled(4) + calls_plain());
  forgetful(102);
  both_ways(1), both_ways(2), both_ways(3);
  both_ways_address(4), both_ways_address(5);
  for (long i = 0; i < 6; i++) note(cloned(&square, 5, sink = i));
  note(twin(sink = 10) + other_file(20));
  for (long i = 0; i < 100; i++) note(uneven(i));
  for (int i = 0; i < 5; i++) *(volatile long*)&watched = 70 + i;
  for (int i = 0; i < 7; i++) {
    void* volatile block = malloc(4242 + i);
    free(block);
  }
  return 0;
}
