// The exact arithmetic of @variance, for handlers and for staprun alike. This header is C, for both sides.
//
// It uses only what BPF has, which is no product or quotient wider than a word.
#pragma once

#include "platform/bundle/arena.h"

// An unsigned number of three words.
struct spile_wide {
  spile_word low, middle, high;
};

// Of the samples plus 2^63. That makes them all unsigned, and leaves their variance as it is.
struct spile_moments {
  struct spile_wide sum, squares;
};

// The cell of an aggregate whose variance is read. Its buckets follow.
struct spile_stats_with_moments {
  struct spile_stats stats;
  struct spile_moments moments;
};

#define SPILE_VARIANCE_TOO_LARGE 0x7fffffffffffffffUL
#define SPILE_WIDE_INLINE static inline __attribute__((__always_inline__, __unused__))

// Gives 1 if `a + b` wraps. It has no branch for the verifier to follow.
SPILE_WIDE_INLINE spile_word spile_carry(spile_word a, spile_word b) {
  return ((a & b) | ((a | b) & ~(a + b))) >> 63;
}

SPILE_WIDE_INLINE void spile_wide_add(struct spile_wide* to, spile_word low, spile_word middle,
                                      spile_word high) {
  const spile_word carry = spile_carry(to->low, low);
  to->high += high + spile_carry(to->middle, middle) + spile_carry(to->middle + middle, carry);
  to->middle += middle + carry;
  to->low += low;
}

SPILE_WIDE_INLINE spile_word spile_upper_product(spile_word a, spile_word b) {
  const spile_word first = (a >> 32) * (unsigned)b + ((spile_word)(unsigned)a * (unsigned)b >> 32);
  const spile_word second = (unsigned)a * (b >> 32) + (unsigned)first;
  return (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32);
}

// Divides two words by one, a byte at a time. `upper` must be below the divisor, and that below 2^56.
SPILE_WIDE_INLINE spile_word spile_long_division(spile_word upper, spile_word lower, spile_word divisor) {
  for (int step = 0; step < 8; ++step) {
    upper = upper << 8 | lower >> 56;
    lower = lower << 8 | upper / divisor;
    upper %= divisor;
  }
  return lower;
}

SPILE_WIDE_INLINE void spile_moments_add(struct spile_moments* moments, spile_word sample) {
  sample += 1UL << 63;
  spile_wide_add(&moments->sum, sample, 0, 0);
  spile_wide_add(&moments->squares, sample * sample, spile_upper_product(sample, sample), 0);
}

// The sample variance, rounded down. With `mean` and `rest` as the quotient and remainder of sum / count, the
// squared distances from the true mean add up to: squares - mean * (sum + rest) - rest^2 / count.
SPILE_WIDE_INLINE spile_word spile_moments_variance(const struct spile_moments* moments, spile_word count) {
  if (count < 2) return 0;
  const spile_word mean = spile_long_division(moments->sum.middle, moments->sum.low, count);
  const spile_word rest = moments->sum.low - mean * count;
  // This is rounded up, so that the difference is rounded down.
  const spile_word last_term = spile_long_division(
      spile_upper_product(rest, rest) + spile_carry(rest * rest, count - 1), rest * rest + count - 1, count);
  const spile_word low = moments->sum.low + rest;
  const spile_word middle = moments->sum.middle + spile_carry(moments->sum.low, rest);

  // Adding to a number's complement subtracts from the number.
  struct spile_wide complement = {~moments->squares.low, ~moments->squares.middle, ~moments->squares.high};
  spile_wide_add(&complement, last_term, 0, 0);
  spile_wide_add(&complement, mean * low, spile_upper_product(mean, low), 0);
  spile_wide_add(&complement, 0, mean * middle, spile_upper_product(mean, middle));
  if (~complement.high != 0 || ~complement.middle >= count - 1) return SPILE_VARIANCE_TOO_LARGE;
  const spile_word variance = spile_long_division(~complement.middle, ~complement.low, count - 1);
  return variance < SPILE_VARIANCE_TOO_LARGE ? variance : SPILE_VARIANCE_TOO_LARGE;
}
