#include "compiler/layout/live_ranges.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "compiler/ir/flow.hpp"
#include "platform/bundle/storage.hpp"

namespace spile::layout {

LiveRanges::LiveRanges(const ir::Function& function) : of(function.locals.size()), by_start(of.size()) {
  const ir::Liveness live = ir::liveness_of(function);
  std::uint32_t now = 0;
  std::vector<std::uint32_t> calls;
  const auto touch = [&](ir::LocalId local) -> LiveRange& {
    of[local].start = std::min(of[local].start, now);
    of[local].end = now;
    return of[local];
  };
  const auto cross = [&](ir::LocalId local) { touch(local).crosses_blocks = true; };
  const auto read = [&](ir::Operand operand) {
    if (operand.is_local()) touch(operand.value);
  };
  for (ir::LocalId local = 0; local < function.parameter_count; ++local) cross(local);
  for (ir::BlockId id = 0; id < function.blocks.size(); ++id, ++now) {
    std::ranges::for_each(live.at_start[id], cross);
    for (const ir::Instruction& instruction : function.blocks[id].code) {
      ++now;
      if (instruction.op == ir::Op::call) calls.push_back(now);
      std::ranges::for_each(instruction.arguments, read);
      if (instruction.result == ir::none) continue;
      touch(instruction.result).last_write = &instruction;
      ++of[instruction.result].writes;
    }
    ++now;
    read(function.blocks[id].end.value);
    std::ranges::for_each(live.at_end[id], cross);
  }
  for (LiveRange& range : of) {
    const auto next_call = std::ranges::upper_bound(calls, range.start);
    range.crosses_call = next_call != calls.end() && *next_call < range.end;
  }
  std::iota(by_start.begin(), by_start.end(), 0);
  std::ranges::sort(by_start, {}, [&](ir::LocalId local) { return std::pair(of[local].start, local); });
}

std::vector<ir::LocalId> locals_to_clear(const ir::Function& function) {
  std::vector<ir::LocalId> locals = ir::liveness_of(function).at_start[0];
  std::erase_if(locals, [&](ir::LocalId local) { return local < function.parameter_count; });
  return locals;
}

std::uint32_t SharedArea::place(const ir::Local& local, const LiveRange& range) {
  const std::uint32_t size =
      local.type == ir::Type::string ? abi::buffer_size(local.max_length) : abi::word_size;
  auto& alike = places_[size];
  const bool one_is_free = !alike.empty() && alike.begin()->first < range.start;
  const std::uint32_t offset =
      one_is_free ? alike.extract(alike.begin()).mapped() : std::exchange(size_, size_ + size);
  alike.emplace(range.end, offset);
  return offset;
}

}  // namespace spile::layout
