// A second file for places.c, which may also be built as a library.
#include <stdio.h>

static volatile long kept;
long in_other_file = 5678;

static __attribute__((noinline)) long twin(long n) { return kept = n + 2; }

long other_file(long n) { return twin(kept = n) + 1; }

__attribute__((cold, noinline)) static void rare(long n) { kept = n; }

// GCC splits off its slow path as uneven.part.0, and moves the rare one to uneven.cold.
long uneven(long n) {
  if (__builtin_expect(n % 2 == 0, 1)) return n;
  char text[64];
  for (int i = 0; i < 3; i++) kept += snprintf(text, sizeof text, "%ld %ld", n, kept);
  if (n % 25 == 0) rare(n), kept += snprintf(text, sizeof text, "%ld", n);
  return kept + text[0];
}

long never_called(long n) { return uneven(n) + uneven(n + 1); }
