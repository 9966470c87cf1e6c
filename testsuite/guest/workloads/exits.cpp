// Functions that end in each way. It prints what it has computed, which tracing must not change.
#include <cstdio>
#include <cstdlib>

#define PROBED extern "C" __attribute__((noinline))

static volatile long sink;
static long (*volatile chosen)(long);

PROBED void nothing() { asm(""); }

PROBED long thrower(long n) {
  if (n % 3 == 0) throw int{};
  return 10 * n;
}

PROBED long by_tail_call(long n) { return thrower(n + 1); }

PROBED long by_pointer(long n) { return chosen(n); }

PROBED void releases(void* block, long n) {
  sink = thrower(n);
  std::free(block);
}

PROBED long by_switch(long n) {
  switch (n) {
    case 0: return sink = 7;
    case 1: sink = 1; return 11;
    case 2: sink = 2, sink = 3; return 13;
    case 3: return sink * 0 + 17;
    case 4: sink = sink + 1; return 19;
    case 5: sink = sink * 3; return 23;
    default: return 0;
  }
}

PROBED long deep(long n) {
  if (n == 1) return 1;
  sink = deep(n - 1);
  return sink + 1;
}

PROBED void never_returns() { throw int{}; }

template <typename Call>
static long attempt(const Call& call) {
  try {
    return call();
  } catch (int) {
    return -1;
  }
}

int main() {
  chosen = thrower;
  long sum = 0;
  // The direct call of thrower() has the frame that the tail call has just left by an exception.
  for (volatile long n = 0; n < 6; n = n + 1) {
    sum += attempt([&] { return by_tail_call(n); });
    sum += attempt([&] { return thrower(n + 100); });
    sum += attempt([&] { return releases(nullptr, n), 0L; });
    sum += attempt([&] { return never_returns(), 0L; });
    sum += by_switch(n);
    nothing();
  }
  std::printf("sum %ld\n", sum + deep(200) + by_pointer(1));
}
