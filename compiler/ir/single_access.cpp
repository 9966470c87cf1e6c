#include "compiler/ir/single_access.hpp"

#include <algorithm>

#include "compiler/ir/flow.hpp"

namespace spile::ir {
namespace {

constexpr std::size_t many = 2;

// Whether the weights of the instructions that one run can pass add up to 1 at most. The blocks must be in
// order.
template <typename Weight>
bool weighs_at_most_one(const Function& function, Weight weight_of) {
  std::vector<std::size_t> heaviest_from(function.blocks.size());
  BlockId loop_start = function.blocks.size();
  for (BlockId id = function.blocks.size(); id-- > 0;) {
    std::size_t own = 0, later = 0;
    for (const Instruction& instruction : function.blocks[id].code) own += weight_of(instruction);
    for_each_successor(function.blocks[id], [&](BlockId next) {
      if (next <= id) loop_start = std::min(loop_start, next);
      later = std::max(later, heaviest_from[next]);
    });
    if (own != 0 && loop_start <= id) return false;
    heaviest_from[id] = own + later;
  }
  return heaviest_from[0] <= 1;
}

// Whether anything but a read of the value depends on the cursor that `find` gives.
bool tests_presence(const Function& function, const Instruction& find) {
  const Operand cursor = Operand::local(find.result);
  return std::ranges::any_of(function.blocks, [&](const Block& block) {
    return block.end.value == cursor || std::ranges::any_of(block.code, [&](const Instruction& each) {
             return each.op != Op::get && std::ranges::count(each.arguments, cursor) != 0;
           });
  });
}

}  // namespace

SingleAccess::SingleAccess(const Program& program, const std::vector<Effects>& effects,
                           std::vector<bool> guarded, std::vector<FunctionId> bodies)
    : program_(program), effects_(effects), guarded_(std::move(guarded)), bodies_(std::move(bodies)) {}

bool SingleAccess::uses_guarded(const Instruction& instruction) const {
  if (instruction.op != Op::call)
    return access_of(program_, instruction) != 0 && guarded_[instruction.subject];
  return std::ranges::any_of(effects_[instruction.subject].globals,
                             [this](const auto& use) { return guarded_[use.first]; });
}

bool SingleAccess::is_plain_integer(const Instruction& instruction) const {
  if (instruction.op == Op::call) return false;
  const Global& global = program_.globals[instruction.subject];
  return global.type == Type::integer && !global.wraps;
}

bool SingleAccess::needs_no_lock() const {
  return std::ranges::all_of(bodies_, [this](FunctionId id) {
    const Function& body = program_.functions[id];
    return weighs_at_most_one(body, [&](const Instruction& each) -> std::size_t {
      if (!uses_guarded(each)) return 0;
      if (!is_plain_integer(each)) return many;
      // An element is there a moment before its value is, which only a test of its presence could tell.
      if (each.op == Op::insert || (each.op == Op::find && !tests_presence(body, each))) return 0;
      return each.op == Op::get || each.op == Op::set || each.op == Op::accumulate ? 1 : many;
    });
  });
}

bool SingleAccess::is_changed_once(GlobalId global) const {
  return std::ranges::all_of(bodies_, [&](FunctionId id) {
    return weighs_at_most_one(program_.functions[id], [&](const Instruction& each) -> std::size_t {
      if (each.op == Op::call) {
        const auto& used = effects_[each.subject].globals;
        return used.contains(global) && used.at(global) != reads ? many : 0;
      }
      return each.subject == global && each.op != Op::insert && access_of(program_, each) > reads ? 1 : 0;
    });
  });
}

std::optional<SingleAccess::Read> SingleAccess::lone_read(FunctionId id) const {
  const Function& body = program_.functions[id];
  const auto lookups = [&](const Instruction& each) -> std::size_t {
    if (!uses_guarded(each)) return 0;
    if (!is_plain_integer(each) || (each.op != Op::find && each.op != Op::get)) return many;
    return each.op == Op::find || !program_.globals[each.subject].is_array() ? 1 : 0;
  };
  if (!weighs_at_most_one(body, lookups)) return std::nullopt;
  std::optional<Read> found;
  for (BlockId block = 0; block < body.blocks.size(); ++block) {
    for (std::size_t index = 0; index < body.blocks[block].code.size(); ++index) {
      const Instruction& each = body.blocks[block].code[index];
      if (lookups(each) == 0) continue;
      if (found || !is_changed_once(each.subject)) return std::nullopt;
      found = {block, index, each.op == Op::find && tests_presence(body, each)};
    }
  }
  return found;
}

}  // namespace spile::ir
