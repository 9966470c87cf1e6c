// Lifts a function's blocks and the edges between them.
#include <algorithm>

#include "compiler/lifting/arch.hpp"
#include "compiler/lifting/memory.hpp"

namespace spile::lifting {
namespace {

// Each block comes after those that lead to it, unless by an edge that closes a loop.
std::vector<LLVMBasicBlockRef> in_order_of_flow(LLVMValueRef function) {
  std::vector<LLVMBasicBlockRef> finished;
  std::vector<std::pair<LLVMBasicBlockRef, unsigned>> path{{LLVMGetEntryBasicBlock(function), 0}};
  std::set seen{path[0].first};
  while (!path.empty()) {
    auto& [block, tried] = path.back();
    LLVMValueRef end = LLVMGetBasicBlockTerminator(block);
    if (tried == LLVMGetNumSuccessors(end)) {
      finished.push_back(block);
      path.pop_back();
    } else if (LLVMBasicBlockRef next = LLVMGetSuccessor(end, tried++); seen.insert(next).second) {
      path.emplace_back(next, 0);
    }
  }
  return {finished.rbegin(), finished.rend()};
}

class BlockLifter : Piece {
 public:
  BlockLifter(const Piece& piece, LLVMValueRef function, std::int64_t most_turns)
      : Piece(piece), blocks_(in_order_of_flow(function)), turns_left_(code.integer_variable(most_turns)) {
    for (std::size_t rank = 0; rank < blocks_.size(); ++rank) ranks_[blocks_[rank]] = rank;
  }

  // Only blocks that can be reached are lifted, so what lies behind a constant condition is never refused.
  void run() {
    code.jump(label_of(blocks_[0]));
    while (!waiting_.empty()) {
      current_ = blocks_[waiting_.extract(waiting_.begin()).value()];
      code.move_to(labels_.at(current_));
      for (LLVMValueRef instruction : instructions_of(current_)) {
        note_position(instruction);
        lift(instruction);
      }
    }
  }

 private:
  // The innermost line that is the script's, and not a header's.
  void note_position(LLVMValueRef instruction) {
    const ir::Program& program = unit.tables.program();
    for (ir::Position& place : source_places(instruction)) {
      const auto is_in_file = [&](const ir::EmbeddedCode& each) {
        return program.positions[each.position].file == place.file;
      };
      if (std::ranges::none_of(program.embedded, is_in_file)) continue;
      place.token = program.positions[state.position].token;
      code.position = unit.tables.position(place);
      return;
    }
  }

  void lift(LLVMValueRef instruction) {
    switch (LLVMGetInstructionOpcode(instruction)) {
      case LLVMPHI:
      case LLVMAlloca:
      case LLVMFence: return;
      case LLVMStore:
        return Memory{*this}.store(LLVMGetOperand(instruction, 1), LLVMGetOperand(instruction, 0));
      case LLVMRet: return code.leave();
      case LLVMUnreachable:
        code.raise_if(1, "embedded C did something whose result is undefined");
        return code.leave();
      case LLVMBr:
      case LLVMSwitch:
      case LLVMCallBr: return branch(instruction);
      case LLVMIndirectBr: refuse("jumps through a pointer");
      default: state.results[instruction] = result_of(instruction);
    }
  }

  std::vector<Number> result_of(LLVMValueRef instruction) {
    if (LLVMIsALoadInst(instruction) != nullptr)
      return {Memory{*this}.load(LLVMGetOperand(instruction, 0), bits_of(instruction))};
    if (assembly_of(instruction)) return unit.processor.lift_assembly(*this, instruction);
    if (callee_of(instruction).starts_with("llvm.")) return lift_builtin(*this, instruction);
    if (LLVMIsACallInst(instruction) != nullptr) return lift_call(*this, instruction);
    return compute(*this, instruction);
  }

  void branch(LLVMValueRef end) {
    const auto successor = [&](unsigned index) { return LLVMGetSuccessor(end, index); };
    if (LLVMIsABranchInst(end) != nullptr) {
      if (LLVMIsConditional(end) == 0) return take_edge(successor(0));
      if (may_pass(value_of(LLVMGetCondition(end)), successor(0))) take_edge(successor(1));
      return;
    }
    // The first successor of a `switch` or an `asm goto` is its default. Each case's value precedes its
    // block.
    const bool is_switch = LLVMIsASwitchInst(end) != nullptr;
    const Number chosen = is_switch ? operand(end, 0) : unit.processor.choose_label(*this, end);
    for (unsigned index = 1; index < LLVMGetNumSuccessors(end); ++index) {
      if (!may_pass(chosen == (is_switch ? operand(end, 2 * index) : Number(index)), successor(index)))
        return;
    }
    take_edge(successor(0));
  }

  // Goes to the target if the condition holds. Gives whether it may not, in which case the code goes on
  // below.
  bool may_pass(Number condition, LLVMBasicBlockRef target) {
    if (condition.known()) {
      if (condition.known() != 0) take_edge(target);
      return condition.known() == 0;
    }
    const ir::BlockId taken = code.add_block(), passed = code.add_block();
    code.branch(condition, taken, passed);
    code.move_to(taken);
    take_edge(target);
    code.move_to(passed);
    return true;
  }

  // All of a block's phis take their values at once, so each value is copied before any phi is set.
  void take_edge(LLVMBasicBlockRef target) {
    const ir::BlockId label = label_of(target);
    std::vector<std::pair<Number, ir::Operand>> changes;
    for (LLVMValueRef phi = LLVMGetFirstInstruction(target); LLVMIsAPHINode(phi) != nullptr;
         phi = LLVMGetNextInstruction(phi)) {
      unsigned way = 0;
      while (LLVMGetIncomingBlock(phi, way) != current_) ++way;
      const std::vector<Number> members = members_of(LLVMGetIncomingValue(phi, way));
      for (std::size_t index = 0; index < members.size(); ++index)
        changes.emplace_back(state.results.at(phi).at(index), code.variable(members[index]));
    }
    for (const auto& [variable, value] : changes) code.set(variable, value);
    if (ranks_.at(target) <= ranks_.at(current_)) count_turn();
    code.jump(label);
  }

  void count_turn() {
    code.set(turns_left_, turns_left_ - 1);
    code.when(turns_left_ == 0, [&] {
      code.effect(ir::Op::fail, {Number(0)}, 0, static_cast<std::int64_t>(ir::Fault::action_limit));
    });
  }

  ir::BlockId label_of(LLVMBasicBlockRef block) {
    const auto [entry, is_new] = labels_.try_emplace(block);
    if (!is_new) return entry->second;
    waiting_.insert(ranks_.at(block));
    for (LLVMValueRef phi = LLVMGetFirstInstruction(block); LLVMIsAPHINode(phi) != nullptr;
         phi = LLVMGetNextInstruction(phi)) {
      for (unsigned index = 0; index < member_count(phi); ++index)
        state.results[phi].emplace_back(code, ir::Operand::local(code.add_local(ir::Type::integer)));
    }
    return entry->second = code.add_block();
  }

  std::vector<LLVMBasicBlockRef> blocks_;
  std::map<LLVMBasicBlockRef, std::size_t> ranks_;  // places in `blocks_`
  std::map<LLVMBasicBlockRef, ir::BlockId> labels_;
  std::set<std::size_t> waiting_;
  LLVMBasicBlockRef current_ = nullptr;
  Number turns_left_;
};

}  // namespace

void lift_blocks(const Piece& piece, LLVMValueRef function, std::int64_t most_turns) {
  BlockLifter(piece, function, most_turns).run();
}

}  // namespace spile::lifting
