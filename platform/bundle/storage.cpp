#include "platform/bundle/storage.hpp"

#include <algorithm>
#include <bit>

namespace spile::abi {

const std::string& site_string(const Site& site, ir::SiteString which) {
  switch (which) {
    case ir::SiteString::point: return site.point;
    case ir::SiteString::name: return site.name;
    case ir::SiteString::function: return site.function;
    case ir::SiteString::module: break;
  }
  return site.module;
}

std::string padded(std::string_view text) {
  std::string bytes(text);
  bytes.resize(padded_size(text.size()));
  return bytes;
}

spile_stats_plan stats_plan(const ir::Global& global) {
  const auto keeps = [&](ir::Statistic statistic) {
    return (global.statistics >> static_cast<int>(statistic) & 1) != 0;
  };
  std::size_t size = offsetof(spile_stats, min);
  if (keeps(ir::Statistic::min) || keeps(ir::Statistic::max)) size = offsetof(spile_stats, scaled_mean);
  if (global.variance_shift >= 0 || keeps(ir::Statistic::variance)) size = sizeof(spile_stats);
  const bool linear = global.histogram.kind == ir::Histogram::Kind::linear;
  return {.words = size / word_size,
          .variance_shift = static_cast<spile_word>(global.variance_shift),
          .buckets = static_cast<spile_word>(global.histogram.bucket_count()),
          .low = static_cast<spile_word>(global.histogram.low),
          .step = static_cast<spile_word>(linear ? global.histogram.step : 0)};
}

std::size_t cell_size(const ir::Global& global) {
  if (global.type == ir::Type::stats) {
    const spile_stats_plan plan = stats_plan(global);
    return (plan.words + plan.buckets) * word_size;
  }
  return global.type == ir::Type::string && !global.is_array() ? buffer_size(global.max_length) : word_size;
}

spile_table empty_table(const ir::Global& global, const ir::Limits& limits) {
  const spile_word capacity = global.capacity != 0 ? global.capacity : limits.max_map_entries;
  // Vacant elements count too, and every bucket comes to have some.
  return {.capacity = global.per_thread ? 4 * capacity : capacity,
          .bucket_mask = std::bit_ceil(std::max<spile_word>(capacity / (global.per_thread ? 8 : 2), 2)) - 1,
          .key_offset = sizeof(spile_element) + cell_size(global),
          .wraps = global.wraps,
          .holds_strings = global.type == ir::Type::string,
          .per_thread = global.per_thread,
          .string_words = global.per_thread ? padded_size(global.max_length) / word_size : 0};
}

std::size_t bank_size(const ir::Global& global, const ir::Limits& limits) {
  if (!global.is_array()) return cell_size(global);
  return sizeof(spile_table) + (empty_table(global, limits).bucket_mask + 1) * sizeof(spile_link);
}

bool is_file_value(const ir::Global& global) { return global.name == FileEvent::value_global; }

}  // namespace spile::abi
