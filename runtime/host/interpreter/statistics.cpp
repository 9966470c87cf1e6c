#include "runtime/host/interpreter/statistics.hpp"

#include <algorithm>
#include <bit>

#include "runtime/host/interpreter/arithmetic.hpp"

namespace spile::host {
namespace {

using namespace wrapping;

std::size_t bucket_of(const ir::Histogram& histogram, std::int64_t value) {
  if (histogram.kind == ir::Histogram::Kind::logarithmic)
    return value < 0 ? 64 - std::bit_width(-bits(value)) : 64 + std::bit_width(bits(value));
  if (value < histogram.low) return 0;
  const std::uint64_t steps = (bits(value) - bits(histogram.low)) / bits(histogram.step);
  return std::min(steps, bits(histogram.bucket_count() - 2)) + 1;
}

// The kernel code of release 0.1.0 keeps only the rounded terms that SystemTap does, so its bundles still get
// SystemTap's figure: the spread of the samples, plus that of the running mean about the true mean.
std::int64_t inexact_variance(const Stats& stats, int shift) {
  if (stats.count < 2) return 0;
  const std::int64_t freedom = stats.count - 1;
  const std::int64_t drift = subtract(stats.scaled_mean, shift_left(stats.sum, shift) / stats.count);
  const std::int64_t between = multiply(stats.count, multiply(drift, drift));
  const std::int64_t within = stats.scaled_squares / freedom * freedom;
  return add(between, within) / freedom >> shift >> shift;
}

}  // namespace

void add_sample(Stats& stats, const ir::Global& global, std::int64_t value) {
  stats.min = stats.count == 0 ? value : std::min(stats.min, value);
  stats.max = stats.count == 0 ? value : std::max(stats.max, value);
  stats.count++;
  stats.sum = add(stats.sum, value);

  if (global.variance_shift >= 0) {
    const std::int64_t scaled = shift_left(value, global.variance_shift);
    const std::int64_t delta = subtract(scaled, stats.scaled_mean);
    stats.scaled_mean = add(stats.scaled_mean, delta / stats.count);
    stats.scaled_squares = add(stats.scaled_squares, multiply(delta, subtract(scaled, stats.scaled_mean)));
  } else if (global.keeps(ir::Statistic::variance)) {
    spile_moments_add(&stats.moments, value);
  }
  if (global.histogram.kind != ir::Histogram::Kind::absent) {
    stats.buckets.resize(global.histogram.bucket_count());
    stats.buckets[bucket_of(global.histogram, value)]++;
  }
}

void merge_stats(Stats& into, Stats&& more) {
  if (more.count <= 0) return;
  if (into.count <= 0) {
    into = std::move(more);
    return;
  }
  // Chan's rule for joining two runs of Welford's algorithm.
  const std::int64_t count = into.count + more.count;
  const std::int64_t delta = subtract(more.scaled_mean, into.scaled_mean);
  const auto step = static_cast<std::int64_t>(static_cast<__int128>(delta) * more.count / count);
  const std::int64_t between = multiply(multiply(delta, step), into.count);
  into.scaled_mean = add(into.scaled_mean, step);
  into.scaled_squares = add(add(into.scaled_squares, more.scaled_squares), between);

  const auto& [sum, squares] = more.moments;
  spile_wide_add(&into.moments.sum, sum.low, sum.middle, sum.high);
  spile_wide_add(&into.moments.squares, squares.low, squares.middle, squares.high);
  into.count = count;
  into.sum = add(into.sum, more.sum);
  into.min = std::min(into.min, more.min);
  into.max = std::max(into.max, more.max);
  into.buckets.resize(std::max(into.buckets.size(), more.buckets.size()));
  for (std::size_t i = 0; i < more.buckets.size(); i++) into.buckets[i] += more.buckets[i];
}

std::int64_t extract(const Stats& stats, const ir::Global& global, ir::Statistic statistic) {
  if (stats.count <= 0) return 0;
  switch (statistic) {
    case ir::Statistic::count: return stats.count;
    case ir::Statistic::sum: return stats.sum;
    case ir::Statistic::min: return stats.min;
    case ir::Statistic::max: return stats.max;
    case ir::Statistic::average: return stats.sum / stats.count;
    case ir::Statistic::variance:
      if (global.variance_shift >= 0) return inexact_variance(stats, global.variance_shift);
      return spile_moments_variance(&stats.moments, stats.count);
  }
  return 0;
}

}  // namespace spile::host
