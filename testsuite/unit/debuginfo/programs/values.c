// Passes known values through every kind of place. Tests name lines by the marks in their comments.
#include <stdbool.h>
#include <stddef.h>

// GCC would otherwise drop the stores that it sees a callee does not read.
#if __has_attribute(noipa)
#define APART __attribute__((noipa))
#else
#define APART __attribute__((noinline))
#endif

enum color { RED, GREEN = 5, NONE = -1 };

struct pair {
  int x;
  char c;
};

struct record {
  int a;
  unsigned char uc;
  short sh;
  bool t;
  enum color col;
  const char* str;
  const char* nul;
  char name[8];
  int grid[2][3];
  struct pair in, ins[2], *pin;
  union {
    int i;
    unsigned char b[4];
  } u;
  struct {
    int p, q;
  };
  int bits : 3;
  unsigned more_bits : 5;
};

struct __attribute__((packed)) tight {
  unsigned char low : 3;
  long long wide : 63;
  float real;
};

struct two_words {
  long first;
  int second, third;
};

struct large {
  long words[4];
};

volatile long sink;
struct pair global_pair = {7, 'z'};
static volatile int file_static = -4;
const size_t offset_of_q = offsetof(struct record, q);

APART void look(struct record* r, struct tight* t, int index) { sink = r->a + t->low + index; }

APART long many(double d, signed char a, struct two_words s, struct large big, long c, long e, long f,
                short g) {
  return (long)d + a + s.first + s.second + s.third + big.words[2] + c + e + f + g;
}

APART void escape(long* pointer) { sink = *pointer; }

APART void address_taken(long kept) {
  long local[2] = {kept + 1, kept + 2};
  escape(&kept);
  escape(local);  // line: stored
  sink = file_static;
}

APART long steps(long a) {
  long x = a + 1;
  x *= 3;    // line: first step
  x -= 2;    // line: second step
  return x;  // line: third step
}

static inline __attribute__((always_inline)) void use_pair(const struct pair* p, int constant) {
  sink = p->x + constant;
}

APART void scattered(int n) {
  struct pair local = {n, 'k'};
  use_pair(&local, 12);
  use_pair(&local, -13);
}

APART void forgetful(int a) {
  if (a > 100) forgetful(a - 1);
  escape((long*)&sink);
  sink = 0;  // line: forgotten
}

APART struct two_words make(long n) { return (struct two_words){n, -2, 3}; }

int main(int count, char** arguments) {
  (void)arguments;
  struct record r = {-1,
                     200,
                     -4,
                     true,
                     NONE,
                     "it's\n\"x\\",
                     NULL,
                     "name",
                     {{1, 2, 3}, {4, 5, 6}},
                     {1, 'a'},
                     {{2, 'b'}, {3, 'c'}},
                     &global_pair,
                     {65},
                     {8, 9},
                     -2,
                     17};
  struct tight t = {5, -1234567890123456789, 1.5F};
  const long zero = count - 1;
  look(&r, &t, count + 1);
  sink = many(2.0 + count, (signed char)(zero - 3), (struct two_words){zero + 4, -5, 6},
              (struct large){{0, 0, zero + 7, 0}}, zero + 8, zero + 9, zero + 10, (short)(zero - 11));
  address_taken(zero + 20);
  sink = steps(zero + 10);
  scattered(count + 29);
  forgetful(count + 101);
  sink = make(zero + 1).third;
  return 0;
}
