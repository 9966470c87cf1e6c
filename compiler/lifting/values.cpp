// Constants, and the instructions that only compute.
#include <fmt/core.h>

#include "compiler/lifting/memory.hpp"

namespace spile::lifting {
namespace {

using ir::Op;

struct Computation : Piece {
  LLVMValueRef value;

  [[nodiscard]] Number result() const {
    const unsigned bits = bits_of(value);
    switch (*opcode_of(value)) {
      case LLVMAdd: return cut_to(bits, plain(Op::add));
      case LLVMSub: return cut_to(bits, plain(Op::subtract));
      case LLVMMul: return cut_to(bits, plain(Op::multiply));
      case LLVMShl: return cut_to(bits, plain(Op::shift_left));
      case LLVMLShr: return plain(Op::shift_right_unsigned);
      case LLVMAShr: return cut_to(bits, apply(Op::shift_right, signed_operand(value, 0), operand(value, 1)));
      case LLVMAnd: return plain(Op::bit_and);
      case LLVMOr: return plain(Op::bit_or);
      case LLVMXor: return plain(Op::bit_xor);
      case LLVMUDiv: return code.number(Op::divide_unsigned, {operand(value, 0), operand(value, 1)});
      case LLVMURem: return code.number(Op::remainder_unsigned, {operand(value, 0), operand(value, 1)});
      case LLVMSDiv: return cut_to(bits, divide_with_sign(Op::divide));
      case LLVMSRem: return cut_to(bits, divide_with_sign(Op::remainder));
      case LLVMICmp: return compare();
      case LLVMSelect: return choose(operand(value, 0), operand(value, 1), operand(value, 2));
      case LLVMTrunc:
      case LLVMPtrToInt: return cut_to(bits, operand(value, 0));
      case LLVMSExt: return cut_to(bits, signed_operand(value, 0));
      case LLVMZExt:
      case LLVMIntToPtr:
      case LLVMBitCast:
      case LLVMFreeze: return operand(value, 0);
      case LLVMGetElementPtr: return element_address();
      case LLVMExtractValue: return members_of(LLVMGetOperand(value, 0)).at(*LLVMGetIndices(value));
      case LLVMAtomicRMW:
      case LLVMAtomicCmpXchg: refuse("changes memory atomically");
      default: refuse("compiles to an instruction that stap does not know");
    }
  }

 private:
  [[nodiscard]] Number plain(Op op) const {
    const Number left = operand(value, 0);
    return apply(op, left, operand(value, 1));
  }

  [[nodiscard]] Number divide_with_sign(Op op) const {
    return code.number(op, {signed_operand(value, 0), signed_operand(value, 1)});
  }

  [[nodiscard]] Number compare() const {
    const auto with_sign = [&](Op op, unsigned left, unsigned right) {
      const Number first = signed_operand(value, left);
      return apply(op, first, signed_operand(value, right));
    };
    const Number left = operand(value, 0), right = operand(value, 1);
    switch (LLVMGetICmpPredicate(value)) {
      case LLVMIntEQ: return left == right;
      case LLVMIntNE: return left != right;
      case LLVMIntULT: return left < right;
      case LLVMIntUGT: return left > right;
      case LLVMIntULE: return (left > right) ^ 1;
      case LLVMIntUGE: return (left < right) ^ 1;
      case LLVMIntSLT: return with_sign(Op::less, 0, 1);
      case LLVMIntSGT: return with_sign(Op::less, 1, 0);
      case LLVMIntSLE: return with_sign(Op::less_equal, 0, 1);
      case LLVMIntSGE: break;
    }
    return with_sign(Op::less_equal, 1, 0);
  }

  [[nodiscard]] Number element_address() const {
    Number address = operand(value, 0);
    const std::int64_t offset = unit.bitcode.walk_indexes(value, [&](LLVMValueRef index, std::uint64_t step) {
      address = address + extend_sign(bits_of(index), value_of(index)) * step;
    });
    return address + offset;
  }
};

}  // namespace

unsigned member_count(LLVMValueRef value) {
  LLVMTypeRef type = LLVMTypeOf(value);
  return LLVMGetTypeKind(type) == LLVMStructTypeKind ? LLVMCountStructElementTypes(type) : 1;
}

std::vector<Number> compute(const Piece& piece, LLVMValueRef value) {
  if (opcode_of(value) != LLVMInsertValue) return {Computation{piece, value}.result()};
  std::vector<Number> members = piece.members_of(LLVMGetOperand(value, 0));
  members.at(*LLVMGetIndices(value)) = piece.operand(value, 1);
  return members;
}

std::vector<Number> Piece::members_of(LLVMValueRef value) const {
  if (LLVMGetTypeKind(LLVMTypeOf(value)) != LLVMStructTypeKind) return {value_of(value)};
  if (LLVMIsConstant(value) == 0) return state.results.at(value);
  std::vector<Number> members(member_count(value));
  for (unsigned index = 0; index < members.size(); ++index)
    members[index] = value_of(LLVMGetAggregateElement(value, index));
  return members;
}

Number Piece::value_of(LLVMValueRef value) const {
  bits_of(value);
  if (LLVMIsAConstantInt(value) != nullptr) return static_cast<std::int64_t>(LLVMConstIntGetZExtValue(value));
  if (LLVMIsNull(value) != 0 || LLVMIsUndef(value) != 0) return 0;
  if (LLVMIsAConstantExpr(value) != nullptr) return compute(*this, value)[0];
  if (const std::optional<Object> object = Memory{*this}.object_of(value))
    return Memory{*this}.address_of(*object);
  if (LLVMIsAGlobalValue(value) != nullptr) {
    if (LLVMIsDeclaration(value) == 0)
      refuse(fmt::format("takes the address of its function {}()", name_of(value)));
    return unit.kernel.address_of(code, name_of(value));
  }
  const auto found = state.results.find(value);
  if (found == state.results.end() || found->second.empty())
    refuse("uses the address of its own code or stack");
  return found->second[0];
}

}  // namespace spile::lifting
