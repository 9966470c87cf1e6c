// Aggregates. They give the same figures as runtime/host/interpreter/statistics.cpp.
#include "platform/bundle/moments.h"
#include "runtime/library/library.h"

enum { COUNT, SUM, MIN, MAX, AVERAGE, VARIANCE };  // ir::Statistic

word spile_divide(word dividend, word divisor) {
  const word dividend_sign = (word)((long)dividend >> 63);
  const word divisor_sign = (word)((long)divisor >> 63);
  const word quotient =
      ((dividend ^ dividend_sign) - dividend_sign) / ((divisor ^ divisor_sign) - divisor_sign);
  const word sign = dividend_sign ^ divisor_sign;
  return (quotient ^ sign) - sign;
}

static long try_to_raise(word index, const struct loop_constants* goal) {
  (void)index;
  word* place = at(aligned(goal->first, 8));
  const word old = *(volatile word*)place;
  return stop_if(old >= goal->second || __sync_bool_compare_and_swap(place, old, goal->second));
}

word spile_raise_to(ref place, word value) { return REPEAT(MOST_TURNS, try_to_raise, place, value); }

// Cheaper than spile_log2(). Its branches cost the verifier little in a routine that ends with them.
INLINE word highest_bit(word value) {
  word position = 0;
  _Pragma("unroll") for (word shift = 32; shift != 0; shift /= 2) {
    if (value >> shift == 0) continue;
    value = opaque(value >> shift);
    position += shift;
  }
  return position;
}

INLINE word bucket_of(const struct spile_stats_plan* plan, word value) {
  if (plan->step != 0) {
    if ((long)value < (long)plan->low) return 0;
    return at_most((value - plan->low) / plan->step, plan->buckets - 2) + 1;
  }
  if ((long)value > 0) return 65 + highest_bit(value);
  return value == 0 ? 64 : 63 - spile_log2(-value);
}

word spile_count_in_bucket(ref cell, word value, ref plan_ref) {
  const struct spile_stats_plan* plan = near(plan_ref);
  __sync_fetch_and_add(word_at(aligned(cell + (plan->words + bucket_of(plan, value)) * 8, 8)), 1);
  return 0;
}

// Needs no lock, unless the variance is kept.
word spile_sample(ref cell, word value, ref plan_ref) {
  const struct spile_stats_plan* plan = near(plan_ref);
  struct spile_stats* stats = at(aligned(cell, 8));
  __sync_fetch_and_add(&stats->count, 1);
  __sync_fetch_and_add(&stats->sum, value);
  if (plan->words > __builtin_offsetof(struct spile_stats, min) / 8) {
    if ((value ^ SPILE_MIN_MASK) > stats->min) {
      spile_raise_to(cell + __builtin_offsetof(struct spile_stats, min), value ^ SPILE_MIN_MASK);
    }
    if ((value ^ SPILE_MAX_MASK) > stats->max) {
      spile_raise_to(cell + __builtin_offsetof(struct spile_stats, max), value ^ SPILE_MAX_MASK);
    }
    if (SCRIPT_HAS(variances) && plan->words == sizeof(struct spile_stats_with_moments) / 8)
      spile_add_moments(cell, value);
  }
  return SCRIPT_HAS(histograms) && plan->buckets != 0 ? spile_count_in_bucket(cell, value, plan_ref) : 0;
}

word spile_add_moments(ref cell, word value) {
  spile_moments_add(&((struct spile_stats_with_moments*)at(cell))->moments, value);
  return 0;
}

word spile_variance(ref cell) {
  const struct spile_stats_with_moments* whole = at(cell);
  return spile_moments_variance(&whole->moments, whole->stats.count);
}

word spile_extract(ref cell, word statistic) {
  const struct spile_stats* stats = at(cell);
  if (statistic == COUNT || stats->count == 0) return stats->count;
  if (statistic == SUM) return stats->sum;
  if (statistic == MIN) return stats->min ^ SPILE_MIN_MASK;
  if (statistic == MAX) return stats->max ^ SPILE_MAX_MASK;
  if (statistic == AVERAGE) return spile_divide(stats->sum, stats->count);
  return SCRIPT_HAS(variances) ? spile_variance(cell) : 0;
}
