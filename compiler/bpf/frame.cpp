#include "compiler/bpf/frame.hpp"

#include <algorithm>

#include "compiler/layout/live_ranges.hpp"
#include "platform/bundle/storage.hpp"

namespace spile::bpf {
namespace {

// More would spill, and the library's frames leave little of the 512 bytes of stack.
constexpr std::size_t most_registers = 4;

// The verifier follows each outcome of these on its own for as long as the result is in a register.
bool forks(ir::Op op) { return op == ir::Op::select || ir::has_effect(op, ir::compares); }

}  // namespace

void place_locals(FunctionPlan& function) {
  const layout::LiveRanges ranges(function.code);
  std::vector<std::uint32_t> register_ends;
  const auto holds_fork = [&](ir::Operand operand) {
    return operand.is_local() && function.places[operand.value] == FunctionPlan::in_register &&
           forks(ranges.of[operand.value].last_write->op);
  };
  const auto may_take_register = [&](const layout::LiveRange& range) {
    if (range.crosses_blocks || range.writes != 1) return false;
    std::erase_if(register_ends, [&](std::uint32_t end) { return end <= range.start; });
    // A comparison has two outcomes whatever its operands are. Anything else would multiply theirs.
    const ir::Instruction& origin = *range.last_write;
    return register_ends.size() < most_registers &&
           (ir::has_effect(origin.op, ir::compares) || std::ranges::none_of(origin.arguments, holds_fork));
  };

  layout::SharedArea integers(abi::word_size);  // after the state to return to
  layout::SharedArea strings;
  function.places.resize(ranges.of.size());
  for (ir::LocalId id = 0; id < ranges.of.size(); ++id)
    function.has_one_value.push_back(id >= function.code.parameter_count && ranges.of[id].writes == 1);
  for (const ir::LocalId id : ranges.by_start) {
    const ir::Local& local = function.code.locals[id];
    if (local.type == ir::Type::integer && may_take_register(ranges.of[id])) {
      function.places[id] = FunctionPlan::in_register;
      register_ends.push_back(ranges.of[id].end);
    } else {
      function.places[id] = (local.type == ir::Type::string ? strings : integers).place(local, ranges.of[id]);
    }
  }
  function.integers.size = integers.size();
  function.strings.size = strings.size();
}

}  // namespace spile::bpf
