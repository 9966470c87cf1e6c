// An aggregate that @percentile reads has a second array, which counts its samples by its own keys and a
// bucket. That is an ordinary array of integers, so it is shared, banked and merged across hosts like any
// other.
#include "compiler/lowering/procedure.hpp"

namespace spile::lowering {

using ir::BlockId;
using ir::Op;
using ir::Type;
using semantics::Hook;

namespace {

constexpr std::uint64_t possible_buckets = 8192;  // of one aggregate, as tapset/percentile.stp numbers them
constexpr std::uint64_t buckets_for_each_default_entry = 8;

}  // namespace

std::optional<ir::GlobalId> ProcedureLowering::bucket_counts(const Expression& variable) {
  if (!unit_.script().globals[semantics::index_of(variable)].keeps_percentiles) return std::nullopt;
  const ir::GlobalId id = global(variable);
  const ir::Global& aggregate = unit_.program().globals[id];
  const std::uint64_t usual = unit_.program().limits.max_map_entries * buckets_for_each_default_entry;
  const std::uint64_t elements = !aggregate.is_array()     ? 1
                                 : aggregate.capacity != 0 ? aggregate.capacity
                                                           : usual;
  const std::uint64_t most =
      std::max({usual, possible_buckets, aggregate.capacity * buckets_for_each_default_entry});
  ir::Global counts{.name = aggregate.name + ".percentiles", .keys = aggregate.keys};
  counts.keys.push_back(Type::integer);
  counts.capacity = std::min({elements * possible_buckets, most, std::uint64_t{INT32_MAX}});
  return unit_.own_global(counts);
}

void ProcedureLowering::count_for_percentiles(const Target& target, Operand sample) {
  const std::optional<ir::GlobalId> counts = bucket_counts(target.variable);
  if (!counts) return;
  Operands keys = target.keys;
  at(target.variable.location);
  keys.push_back(call(unit_.script().hooks.at(Hook::percentile_bucket), {sample}));
  const Operand cursor = builder_.value(Op::insert, Type::integer, std::move(keys), *counts);
  builder_.effect(Op::accumulate, {Operand::integer(1), cursor}, *counts);
}

// Goes from the bucket of the least sample to that of the greatest, which costs the same however many other
// elements the array has.
void ProcedureLowering::for_each_bucket(const Aggregate& source, ir::GlobalId counts,
                                        const std::function<void(Operand, Operand)>& visit) {
  const auto bucket_of = [&](ir::Statistic which) {
    return call(unit_.script().hooks.at(Hook::percentile_bucket), {statistic(source, which)});
  };
  const Operand bucket = bucket_of(ir::Statistic::min), last = bucket_of(ir::Statistic::max);
  const BlockId body = builder_.add_block(), after = builder_.add_block();
  continue_at(body);
  Operands keys = source.keys;
  keys.push_back(bucket);
  visit(bucket, builder_.value(Op::find, Type::integer, std::move(keys), counts));
  builder_.assign(bucket.value, builder_.binary(Op::add, bucket, Operand::integer(1)));
  builder_.branch(builder_.binary(Op::less_equal, bucket, last), body, after);
  builder_.move_to(after);
}

void ProcedureLowering::forget_percentiles(const Expression& variable, const Operands& keys, Operand cursor) {
  const std::optional<ir::GlobalId> counts = bucket_counts(variable);
  if (!counts) return;
  const auto erase_at = [&](Operand place) { builder_.effect(Op::erase, {place}, *counts); };
  const std::size_t wildcards = std::ranges::count(keys, Operand{});
  if (wildcards == keys.size()) return builder_.effect(Op::clear, {}, *counts);
  if (wildcards > 0) return scan(*counts, keys, erase_at);
  for_each_bucket({global(variable), {cursor}, keys}, *counts,
                  [&](Operand /*bucket*/, Operand place) { erase_at(place); });
}

Operand ProcedureLowering::percentile(const Expression& node) {
  const auto& hooks = unit_.script().hooks;
  Operands shares = values(std::span(node.operands).subspan(1), node.operands.data());
  if (shares.size() == 1) shares.push_back(Operand::integer(100));
  const Aggregate source = aggregate(node.operands[0]);
  const ir::GlobalId counts = *bucket_counts(*semantics::variable_under(node.operands[0]));
  require_samples(source, node.location);
  const Operand count = statistic(source, ir::Statistic::count);
  const Operand least = statistic(source, ir::Statistic::min), most = statistic(source, ir::Statistic::max);
  const Operand rank = call(hooks.at(Hook::percentile_rank), {count, shares[0], shares[1]});

  // The first and the last sample are known exactly.
  const Operand is_first = builder_.binary(Op::less_equal, rank, Operand::integer(1));
  const Operand result = builder_.value(Op::select, Type::integer, {is_first, least, most});
  const BlockId found = builder_.add_block();
  when(builder_.binary(Op::bit_or, is_first, builder_.binary(Op::equal, rank, count)),
       [&] { builder_.jump(found); });
  for_each_bucket(source, counts, [&](Operand bucket, Operand cursor) {
    builder_.assign(rank.value, builder_.binary(Op::subtract, rank, get(counts, {cursor})));
    when(builder_.binary(Op::less_equal, rank, Operand::integer(0)), [&] {
      builder_.assign(result.value, call(hooks.at(Hook::percentile_value), {bucket, least, most}));
      builder_.jump(found);
    });
  });
  continue_at(found);
  return result;
}

}  // namespace spile::lowering
