#include <algorithm>
#include <optional>
#include <unordered_map>

#include "compiler/ir/effects.hpp"
#include "compiler/ir/flow.hpp"
#include "compiler/ir/steps.hpp"

namespace spile::ir {
namespace {

using Kind = Terminator::Kind;

// The operand that the instruction is known to give, if any.
std::optional<Operand> known_result(const Instruction& instruction) {
  const std::vector<Operand>& arguments = instruction.arguments;
  if (instruction.op == Op::select && arguments[0].is_integer()) return arguments[arguments[0].value ? 1 : 2];
  if (arguments.size() != 2 || !arguments[1].is_integer()) return std::nullopt;
  if (instruction.op == Op::add && arguments[1].value == 0) return arguments[0];
  const auto formula = operation(instruction.op).formula;
  if (!arguments[0].is_integer() || formula == nullptr || may_fault(instruction)) return std::nullopt;
  return Operand::integer(formula(arguments[0].value, arguments[1].value));
}

// Within one block: which locals are known to equal another operand.
class Copies {
 public:
  void replace(Operand& operand) const {
    if (!operand.is_local()) return;
    const auto copy = copies_.find(operand.value);
    if (copy == copies_.end()) return;
    const auto& [source, version] = copy->second;
    if (!source.is_local() || version_of(source.value) == version) operand = source;
  }

  void record(const Instruction& instruction) {
    if (instruction.result == none) return;
    copies_.erase(instruction.result);
    if (instruction.op == Op::copy) {
      const Operand source = instruction.arguments[0];
      copies_[instruction.result] = {source, source.is_local() ? version_of(source.value) : 0};
    }
    ++versions_[instruction.result];
  }

 private:
  [[nodiscard]] int version_of(LocalId local) const {
    const auto found = versions_.find(local);
    return found == versions_.end() ? 0 : found->second;
  }

  std::unordered_map<LocalId, std::pair<Operand, int>> copies_;
  std::unordered_map<LocalId, int> versions_;
};

class Simplifier {
 public:
  explicit Simplifier(Function& function) : function_(function), blocks_(function.blocks) {}

  void run() {
    do {
      changed_ = false;
      order_blocks(function_);
      merge_blocks();
      order_blocks(function_);
      const Liveness live = liveness_of(function_);
      for (BlockId id = 0; id < blocks_.size(); ++id) remove_dead_code(blocks_[id], live, id);
      propagate_sole_constants(live.at_start[0]);
      for (Block& block : blocks_) propagate(block);
    } while (changed_);
    drop_unused_locals();
  }

 private:
  // A local that is written once, and never read before that, holds its constant wherever it is read.
  void propagate_sole_constants(const std::vector<LocalId>& live_on_entry) {
    std::vector<int> writes(function_.locals.size());
    std::vector<Operand> constants(writes.size());
    for (const LocalId local : live_on_entry) ++writes[local];
    for_each_instruction(function_, [&](const Instruction& instruction) {
      if (instruction.result == none) return;
      ++writes[instruction.result];
      if (instruction.op == Op::copy && !instruction.arguments[0].is_local()) {
        constants[instruction.result] = instruction.arguments[0];
      }
    });
    for (Block& block : blocks_) {
      for_each_operand(block, [&](Operand& operand) {
        if (!operand.is_local() || writes[operand.value] != 1) return;
        if (constants[operand.value].kind == Operand::Kind::absent) return;
        operand = constants[operand.value];
        changed_ = true;
      });
    }
  }

  void propagate(Block& block) {
    Copies copies;
    const auto replace = [&](Operand& operand) {
      const Operand before = operand;
      copies.replace(operand);
      changed_ |= operand != before;
    };
    for (std::size_t index = 0; index < block.code.size(); ++index) {
      Instruction& instruction = block.code[index];
      std::for_each(instruction.arguments.begin(), instruction.arguments.end(), replace);
      if (const auto known = known_result(instruction)) {
        instruction = {Op::copy, instruction.result, 0, 0, {*known}, instruction.position};
        changed_ = true;
      }
      copies.record(instruction);
      if (instruction.op == Op::raise && (index + 1 < block.code.size() || block.end != Terminator{})) {
        block.code.resize(index + 1);
        block.end = {};
        changed_ = true;
      }
    }
    replace(block.end.value);
    if (block.end.kind == Kind::branch) fold_branch(block.end, block.end.value);
    thread_jumps(block, copies);
    if (block.on_fault != none && std::none_of(block.code.begin(), block.code.end(), may_fault)) {
      block.on_fault = none;
      changed_ = true;
    }
  }

  void fold_branch(Terminator& end, Operand condition) {
    if (!condition.is_integer() && end.target != end.otherwise) return;
    end = {Kind::jump, {}, condition.value != 0 ? end.target : end.otherwise};
    changed_ = true;
  }

  // Skips blocks without code. Only forward, so that an empty endless loop stays and the pass ends.
  void thread_jumps(Block& block, const Copies& copies) {
    const BlockId self = &block - blocks_.data();
    for_each_successor(block, [&](BlockId& next) {
      while (blocks_[next].code.empty() && blocks_[next].end.kind == Kind::jump &&
             blocks_[next].end.target > next) {
        next = blocks_[next].end.target;
        changed_ = true;
      }
    });
    if (block.end.kind != Kind::jump || block.end.target <= self) return;
    const Block& next = blocks_[block.end.target];
    if (!next.code.empty() || next.end.kind == Kind::jump) return;
    block.end = next.end;
    copies.replace(block.end.value);
    if (block.end.kind == Kind::branch) fold_branch(block.end, block.end.value);
    changed_ = true;
  }

  void merge_blocks() {
    std::vector<int> entries(blocks_.size());
    entries[0] = 1;
    for (const Block& block : blocks_) for_each_successor(block, [&](BlockId next) { ++entries[next]; });
    for (Block& block : blocks_) {
      bool faults = std::any_of(block.code.begin(), block.code.end(), may_fault);
      while (block.end.kind == Kind::jump && entries[block.end.target] == 1) {
        Block& next = blocks_[block.end.target];
        const bool next_faults = std::any_of(next.code.begin(), next.code.end(), may_fault);
        if (&next == &block || (faults && next_faults && block.on_fault != next.on_fault)) break;
        if (next_faults) block.on_fault = next.on_fault;
        faults |= next_faults;
        std::move(next.code.begin(), next.code.end(), std::back_inserter(block.code));
        block.end = next.end;
        next = {};
        changed_ = true;
      }
    }
  }

  // Also turns `t = op; x = t` into `x = op` where `t` dies.
  void remove_dead_code(Block& block, const Liveness& liveness, BlockId id) {
    live_.resize(function_.locals.size());
    caught_.resize(live_.size());
    const std::uint32_t now = ++stamp_;
    for (const LocalId local : liveness.at_end[id]) live_[local] = now;
    if (block.on_fault != none) {
      for (const LocalId local : liveness.at_start[block.on_fault]) caught_[local] = now;
    }
    const auto is_live = [&](LocalId local) { return live_[local] == now || caught_[local] == now; };
    if (block.end.value.is_local()) live_[block.end.value.value] = now;

    std::vector<Instruction> kept;
    for (std::size_t index = block.code.size(); index-- > 0;) {
      Instruction& instruction = block.code[index];
      if (instruction.result != none && !is_live(instruction.result)) instruction.result = none;
      if (instruction.result == none && is_pure(instruction)) continue;
      if (instruction.op == Op::copy && instruction.arguments[0].is_local()) {
        const LocalId source = instruction.arguments[0].value;
        if (source == instruction.result) continue;
        if (index > 0 && block.code[index - 1].result == source && !is_live(source)) {
          block.code[index - 1].result = instruction.result;
          continue;
        }
      }
      if (instruction.result != none) live_[instruction.result] = 0;
      for (const Operand argument : instruction.arguments) {
        if (argument.is_local()) live_[argument.value] = now;
      }
      kept.push_back(std::move(instruction));
    }
    changed_ |= kept.size() != block.code.size();
    block.code.assign(std::make_move_iterator(kept.rbegin()), std::make_move_iterator(kept.rend()));
  }

  void drop_unused_locals() {
    std::vector<LocalId> numbers(function_.locals.size(), none);
    std::vector<Local> locals;
    const auto renumber = [&](LocalId local) {
      if (numbers[local] == none) {
        numbers[local] = locals.size();
        locals.push_back(std::move(function_.locals[local]));
      }
      return numbers[local];
    };
    for (LocalId local = 0; local < function_.parameter_count; ++local) renumber(local);
    for (Block& block : blocks_) {
      for_each_operand(block, [&](Operand& operand) {
        if (operand.is_local()) operand.value = renumber(operand.value);
      });
      for (Instruction& instruction : block.code) {
        if (instruction.result != none) instruction.result = renumber(instruction.result);
      }
    }
    function_.locals = std::move(locals);
  }

  Function& function_;
  std::vector<Block>& blocks_;
  bool changed_ = false;
  // Sets of locals that need no clearing: a member holds the current stamp.
  std::vector<std::uint32_t> live_, caught_;
  std::uint32_t stamp_ = 0;
};

}  // namespace

void simplify(Function& function) { Simplifier(function).run(); }

}  // namespace spile::ir
