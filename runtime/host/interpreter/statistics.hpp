// Aggregates: `<<<`, the extractors and the histograms' buckets.
#pragma once

#include "platform/ir/ir.hpp"
#include "runtime/host/value.hpp"

namespace spile::host {

void add_sample(Stats& stats, const ir::Global& global, std::int64_t value);
void merge_stats(Stats& into, Stats&& more);
// Gives 0 when there are no samples.
std::int64_t extract(const Stats& stats, const ir::Global& global, ir::Statistic statistic);

}  // namespace spile::host
