// Turns a function of LLVM's into steps.
#include <linux/bpf.h>

#include <algorithm>
#include <array>
#include <unordered_map>
#include <utility>

#include "compiler/bpf/quick/steps.hpp"

namespace spile::bpf::quick {
namespace {

using Kind = Step::Kind;
using Base = Operand::Base;

std::int32_t arithmetic_code(LLVMOpcode opcode) {
  static const std::unordered_map<LLVMOpcode, std::int32_t> codes{
      {LLVMAdd, BPF_ADD},   {LLVMGetElementPtr, BPF_ADD}, {LLVMSub, BPF_SUB}, {LLVMMul, BPF_MUL},
      {LLVMUDiv, BPF_DIV},  {LLVMURem, BPF_MOD},          {LLVMShl, BPF_LSH}, {LLVMLShr, BPF_RSH},
      {LLVMAShr, BPF_ARSH}, {LLVMAnd, BPF_AND},           {LLVMOr, BPF_OR},   {LLVMXor, BPF_XOR}};
  const auto found = codes.find(opcode);
  if (found == codes.end()) throw Unsupported();
  return found->second;
}

std::int32_t branch_code(LLVMIntPredicate predicate, bool if_holds) {
  static const std::unordered_map<LLVMIntPredicate, std::pair<std::int32_t, std::int32_t>> codes{
      {LLVMIntEQ, {BPF_JEQ, BPF_JNE}},    {LLVMIntNE, {BPF_JNE, BPF_JEQ}},
      {LLVMIntUGT, {BPF_JGT, BPF_JLE}},   {LLVMIntUGE, {BPF_JGE, BPF_JLT}},
      {LLVMIntULT, {BPF_JLT, BPF_JGE}},   {LLVMIntULE, {BPF_JLE, BPF_JGT}},
      {LLVMIntSGT, {BPF_JSGT, BPF_JSLE}}, {LLVMIntSGE, {BPF_JSGE, BPF_JSLT}},
      {LLVMIntSLT, {BPF_JSLT, BPF_JSGE}}, {LLVMIntSLE, {BPF_JSLE, BPF_JSGT}}};
  return if_holds ? codes.at(predicate).first : codes.at(predicate).second;
}

std::int32_t size_code(LLVMValueRef value) {
  LLVMTypeRef type = LLVMTypeOf(value);
  const unsigned bits = LLVMGetTypeKind(type) == LLVMIntegerTypeKind ? LLVMGetIntTypeWidth(type) : 64;
  return bits == 8 ? BPF_B : bits == 16 ? BPF_H : bits == 32 ? BPF_W : BPF_DW;
}

// Leaves out the way that a constant condition never takes, since the verifier refuses code that nothing
// reaches.
std::vector<LLVMBasicBlockRef> successors(LLVMBasicBlockRef block) {
  LLVMValueRef end = LLVMGetBasicBlockTerminator(block);
  const unsigned count = LLVMGetNumSuccessors(end);
  if (count == 0) return {};
  if (count == 1) return {LLVMGetSuccessor(end, 0)};
  if (LLVMIsAConstantInt(LLVMGetCondition(end)) != nullptr)
    return {LLVMGetSuccessor(end, LLVMIsNull(LLVMGetCondition(end)) != 0 ? 1 : 0)};
  return {LLVMGetSuccessor(end, 0), LLVMGetSuccessor(end, 1)};
}

class Reader {
 public:
  Function run(LLVMValueRef function) {
    for (unsigned index = 0; index < LLVMCountParams(function); ++index)
      define(LLVMGetParam(function, index), Kind::parameter, static_cast<std::int32_t>(index), {});
    const std::vector<LLVMBasicBlockRef> order = ordered_blocks(LLVMGetEntryBasicBlock(function));
    for (std::size_t index = 0; index < order.size(); ++index) {
      block_ = order[index];
      next_ = index + 1 < order.size() ? order[index + 1] : nullptr;
      made_.steps.push_back({.kind = Kind::label, .label = labels_.at(block_)});
      for (LLVMValueRef each = LLVMGetFirstInstruction(block_); each != nullptr;
           each = LLVMGetNextInstruction(each))
        read(each);
    }
    return std::move(made_);
  }

 private:
  // Each block comes before all that it leads to, and the first way of a branch before the second. So what is
  // rare lies just where it branches off, and a value that it does not need is not held up by it for long.
  std::vector<LLVMBasicBlockRef> ordered_blocks(LLVMBasicBlockRef entry) {
    std::vector<LLVMBasicBlockRef> order;
    std::vector<std::pair<LLVMBasicBlockRef, std::vector<LLVMBasicBlockRef>>> path;
    const auto enter = [&](LLVMBasicBlockRef block) {
      if (labels_.try_emplace(block, made_.label_count).second) path.emplace_back(block, successors(block));
      made_.label_count = labels_.size();
    };
    for (enter(entry); !path.empty();) {
      if (std::vector<LLVMBasicBlockRef>& left = path.back().second; !left.empty()) {
        LLVMBasicBlockRef next = left.back();
        left.pop_back();
        enter(next);
        continue;
      }
      order.push_back(path.back().first);
      path.pop_back();
    }
    std::ranges::reverse(order);
    return order;
  }

  Operand value_for(LLVMValueRef defined) {
    const auto [entry, is_new] = known_.try_emplace(defined, Operand{Base::value, 0, made_.value_count});
    made_.value_count += is_new ? 1 : 0;
    return entry->second;
  }

  void define(LLVMValueRef defined, Kind kind, std::int32_t code, std::vector<Operand> operands) {
    made_.steps.push_back({kind, code, value_for(defined).value, std::move(operands)});
  }

  Operand operand(LLVMValueRef value) {
    if (const auto found = known_.find(value); found != known_.end()) return found->second;
    if (LLVMIsAConstantInt(value) != nullptr)
      return {.number = static_cast<std::int64_t>(LLVMConstIntGetZExtValue(value))};
    if (LLVMIsAGlobalValue(value) != nullptr) return {.base = Base::symbol, .symbol = value};
    // The result of a division by zero, which follows the fault that was raised for it.
    if (LLVMIsUndef(value) != 0 || LLVMIsNull(value) != 0) return {};
    if (LLVMIsAConstantExpr(value) == nullptr || !is_displaced(value, LLVMGetConstOpcode(value)))
      throw Unsupported();
    return known_.at(value);
  }

  Operand operand(LLVMValueRef user, unsigned index) { return operand(LLVMGetOperand(user, index)); }

  // Whether the value is only another with a new type, or with a constant added. That takes no step.
  bool is_displaced(LLVMValueRef value, LLVMOpcode opcode) {
    const bool adds = opcode == LLVMGetElementPtr || opcode == LLVMAdd;
    constexpr std::array casts{LLVMZExt, LLVMTrunc, LLVMPtrToInt, LLVMIntToPtr, LLVMExtractValue};
    if (adds ? LLVMIsAConstantInt(LLVMGetOperand(value, 1)) == nullptr
             : std::ranges::count(casts, opcode) == 0 || LLVMIsAICmpInst(LLVMGetOperand(value, 0)) != nullptr)
      return false;
    Operand sum = operand(value, 0);
    if (adds)
      sum.number =
          static_cast<std::int64_t>(static_cast<std::uint64_t>(sum.number) + operand(value, 1).number);
    if (sum.base != Base::nothing && !std::in_range<std::int32_t>(sum.number)) return false;
    known_[value] = sum;
    return true;
  }

  // A comparison is made anew wherever it is used.
  void branch(LLVMValueRef condition, bool if_holds, std::uint32_t label) {
    if (LLVMIsAICmpInst(condition) == nullptr)
      return made_.steps.push_back(
          {Kind::branch, if_holds ? BPF_JNE : BPF_JEQ, no_value, {operand(condition), {}}, label});
    made_.steps.push_back({Kind::branch,
                           branch_code(LLVMGetICmpPredicate(condition), if_holds),
                           no_value,
                           {operand(condition, 0), operand(condition, 1)},
                           label});
  }

  void choose(LLVMValueRef defined, LLVMValueRef condition, Operand if_true, Operand if_false) {
    const std::uint32_t chosen = made_.label_count++;
    define(defined, Kind::move, 0, {if_true});
    branch(condition, true, chosen);
    define(defined, Kind::move, 0, {if_false});
    made_.steps.push_back({.kind = Kind::label, .label = chosen});
  }

  void jump(LLVMBasicBlockRef target) {
    LLVMValueRef join = LLVMGetFirstInstruction(target);
    for (unsigned index = 0; LLVMIsAPHINode(join) != nullptr && index < LLVMCountIncoming(join); ++index) {
      if (LLVMGetIncomingBlock(join, index) == block_)
        define(join, Kind::move, 0, {operand(LLVMGetIncomingValue(join, index))});
    }
    if (target != next_)
      made_.steps.push_back({.kind = Kind::branch, .code = BPF_JA, .label = labels_.at(target)});
  }

  // Code reaches a join only by a plain jump.
  void read_branch(LLVMValueRef end) {
    const std::vector<LLVMBasicBlockRef> ways = successors(block_);
    const bool first_is_next = ways[0] == next_;
    if (ways.size() == 2)
      branch(LLVMGetCondition(end), !first_is_next, labels_.at(ways[first_is_next ? 1 : 0]));
    jump(first_is_next ? ways[0] : ways.back());
  }

  void read(LLVMValueRef each) {
    const LLVMOpcode opcode = LLVMGetInstructionOpcode(each);
    if (opcode == LLVMICmp || opcode == LLVMPHI || is_displaced(each, opcode)) return;
    if (opcode == LLVMAlloca) return void(known_[each] = {Base::frame, stack_word});
    if (opcode == LLVMBr) return read_branch(each);
    if (opcode == LLVMZExt) return choose(each, LLVMGetOperand(each, 0), {.number = 1}, {});
    if (opcode == LLVMSelect)
      return choose(each, LLVMGetOperand(each, 0), operand(each, 1), operand(each, 2));
    std::vector<Operand> operands(LLVMGetNumOperands(each));
    for (unsigned index = 0; index < operands.size(); ++index) operands[index] = operand(each, index);
    if (opcode == LLVMRet) return made_.steps.push_back({Kind::leave, 0, no_value, operands});
    if (opcode == LLVMCall) return define(each, Kind::call, 0, std::move(operands));
    if (opcode == LLVMLoad) return define(each, Kind::load, size_code(each), std::move(operands));
    if (opcode == LLVMStore)
      return made_.steps.push_back(
          {Kind::store, size_code(LLVMGetOperand(each, 0)), no_value, {operands[1], operands[0]}});
    if (opcode == LLVMAtomicCmpXchg)
      return define(each, Kind::atomic, BPF_CMPXCHG, {operands[0], operands[2], operands[1]});
    if (opcode == LLVMAtomicRMW) {
      if (LLVMGetAtomicRMWBinOp(each) == LLVMAtomicRMWBinOpXchg)
        return define(each, Kind::atomic, BPF_XCHG, std::move(operands));
      return made_.steps.push_back({Kind::atomic, BPF_ADD, no_value, operands});
    }
    define(each, Kind::compute, arithmetic_code(opcode), std::move(operands));
  }

  Function made_;
  std::unordered_map<LLVMValueRef, Operand> known_;
  std::unordered_map<LLVMBasicBlockRef, std::uint32_t> labels_;
  LLVMBasicBlockRef block_ = nullptr, next_ = nullptr;
};

}  // namespace

Function read_function(LLVMValueRef function) { return Reader().run(function); }

}  // namespace spile::bpf::quick
