// A stack with inlined calls, and with symbols as Go and both of Rust's manglings write them.
#include <unistd.h>

#define NAMED(function, symbol)       \
  int function(void) __asm__(symbol); \
  __attribute__((noipa)) int function(void)

NAMED(leaf, "pkg.leaf") { return getppid() < 0; }

NAMED(drop, "_ZN46_$LT$shop..Cart$u20$as$u20$core..ops..Drop$GT$4drop17h0123456789abcdefE") {
  return leaf() + 1;
}

NAMED(total, "_RNvNtCs1234_4shop4cart5total") { return drop() + 1; }

static inline __attribute__((always_inline)) int inner(void) { return total() + 1; }

static inline __attribute__((always_inline)) int outer(void) { return inner() * 3; }

__attribute__((noipa)) int hidden(void) { return outer() + 1; }

int main(void) { return hidden() - 10; }
