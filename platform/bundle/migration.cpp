#include "platform/bundle/migration.hpp"

#include <algorithm>
#include <bit>

#include "platform/bundle/storage.hpp"

namespace spile::abi {
namespace {

// Version 1 left staprun to work these sizes out as its compiler had. They are compiled into that version's
// kernel code, so this must stay as it is, whatever today's compiler chooses.
Storage storage_in_version_1(const ir::Global& global, const ir::Limits& limits) {
  constexpr std::uint64_t words_with_sum = 2, words_with_extremes = 4, words_with_variance = 6;
  constexpr std::uint64_t table_header_size = 440;
  Storage storage{.cell_size = word_size};
  if (global.type == ir::Type::string && !global.is_array())
    storage.cell_size = buffer_size(global.max_length);
  if (global.type == ir::Type::stats) {
    const bool has_extremes = global.keeps(ir::Statistic::min) || global.keeps(ir::Statistic::max);
    storage.stats_words = has_extremes ? words_with_extremes : words_with_sum;
    if (global.variance_shift >= 0 || global.keeps(ir::Statistic::variance))
      storage.stats_words = words_with_variance;
    storage.histogram_buckets = global.histogram.bucket_count();
    storage.cell_size = (storage.stats_words + storage.histogram_buckets) * word_size;
  }
  storage.bank_size = storage.cell_size;
  if (!global.is_array()) return storage;

  const std::uint64_t entries = global.capacity != 0 ? global.capacity : limits.max_map_entries;
  const std::uint64_t buckets =
      std::bit_ceil(std::max<std::uint64_t>(entries / (global.per_thread ? 8 : 2), 2));
  storage.bank_size = table_header_size + buckets * sizeof(spile_link);
  storage.capacity = global.per_thread ? 4 * entries : entries;
  storage.bucket_mask = buckets - 1;
  storage.string_words = global.per_thread ? padded_size(global.max_length) / word_size : 0;
  return storage;
}

}  // namespace

void migrate(Bundle& bundle, unsigned version) {
  if (version >= 2) return;
  bundle.machine = "x86_64";  // the only one that version 1 knew
  if (!bundle.has_kernel_code()) return;
  for (const ir::Global& global : bundle.program.globals)
    bundle.bpf.arena.storage.push_back(storage_in_version_1(global, bundle.program.limits));
}

}  // namespace spile::abi
