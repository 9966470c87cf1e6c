#include "compiler/layout/library_arguments.hpp"

#include <algorithm>

#include "platform/bundle/moments.h"

namespace spile::layout {

ElementField key_field(const ir::Global& global, const abi::Storage& storage, std::size_t index) {
  const auto integers_before = [&](std::size_t end) -> std::size_t {
    return std::count(global.keys.begin(), global.keys.begin() + end, ir::Type::integer);
  };
  const std::size_t keys = abi::key_offset(storage);
  if (global.keys[index] == ir::Type::integer) return {keys + integers_before(index) * abi::word_size};
  return {keys + integers_before(global.keys.size()) * abi::word_size,
          SPILE_SORT_STRING | (index - integers_before(index)) << SPILE_SORT_DETAIL_SHIFT};
}

bool keeps_extremes(const ir::Global& global) {
  return global.keeps(ir::Statistic::min) || global.keeps(ir::Statistic::max);
}

spile_stats_plan stats_plan(const ir::Global& global) {
  std::size_t size = keeps_extremes(global) ? offsetof(spile_stats, scaled_mean) : offsetof(spile_stats, min);
  if (global.keeps(ir::Statistic::variance)) size = sizeof(spile_stats_with_moments);
  const bool linear = global.histogram.kind == ir::Histogram::Kind::linear;
  return {.words = size / abi::word_size,
          .buckets = static_cast<spile_word>(global.histogram.bucket_count()),
          .low = static_cast<spile_word>(global.histogram.low),
          .step = static_cast<spile_word>(linear ? global.histogram.step : 0)};
}

ElementField sort_field(const ir::Global& global, const abi::Storage& storage, const ir::Instruction& sort) {
  ElementField by;
  if (sort.detail >= 0) {
    by = key_field(global, storage, sort.detail);
  } else if (global.type == ir::Type::string) {
    by.mode = SPILE_SORT_INDIRECT;
  } else if (global.type == ir::Type::stats) {
    by.mode = SPILE_SORT_STATS | sort.arguments[1].value << SPILE_SORT_DETAIL_SHIFT;
  }
  if (sort.arguments[0].value != 0) by.mode |= SPILE_SORT_DESCENDING;
  return by;
}

std::uint64_t format_flags(const ir::FormatPiece& piece) {
  const char conversion = piece.conversion;
  std::uint64_t flags = conversion == 'd' || conversion == 'u' ? 10 : conversion == 'o' ? 8 : 16;
  if (piece.left) flags |= SPILE_FORMAT_LEFT;
  if (piece.zero) flags |= SPILE_FORMAT_ZERO;
  if (piece.plus) flags |= SPILE_FORMAT_PLUS;
  if (piece.space) flags |= SPILE_FORMAT_SPACE;
  if (piece.alternate || conversion == 'p') flags |= SPILE_FORMAT_ALTERNATE;
  if (conversion == 'd') flags |= SPILE_FORMAT_SIGNED;
  if (conversion == 'X') flags |= SPILE_FORMAT_UPPER;
  return flags;
}

}  // namespace spile::layout
