// The piece of C that is being lifted. The classes that derive from Piece keep no state: each lifts the
// instructions of one topic.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "compiler/lifting/bitcode.hpp"
#include "compiler/lifting/code.hpp"
#include "compiler/lifting/kernel_symbols.hpp"
#include "compiler/lifting/refusal.hpp"
#include "compiler/lifting/static_data.hpp"
#include "platform/arch/arch.hpp"

namespace spile::lifting {

struct Processor;

// What all the pieces of a script share.
struct Unit {
  const Bitcode& bitcode;
  const Processor& processor;
  const KernelSymbols& kernel;
  ir::Tables& tables;
  StaticData& data;
  const Arch& arch;
  ir::GlobalId passes_on = ir::none;  // what STAP_NEXT sets, once a piece has needed it
};

// What has been decided about one piece so far.
struct PieceState {
  ir::PositionId position = 0;  // of its `%{`
  // The result of each instruction. That of a structure has a number for each member.
  std::map<LLVMValueRef, std::vector<Number>> results;
  std::map<LLVMValueRef, Object> locals;
  std::uint64_t frame_size = 0;
  std::set<ir::PositionId> places_of_errors;
  bool uses_static_data = false;
};

struct Piece {
  Unit& unit;
  Code& code;
  PieceState& state;

  // These write the code for a constant where it is used.
  [[nodiscard]] Number value_of(LLVMValueRef value) const;
  [[nodiscard]] std::vector<Number> members_of(LLVMValueRef value) const;
  [[nodiscard]] Number operand(LLVMValueRef user, unsigned index) const {
    return value_of(LLVMGetOperand(user, index));
  }
  [[nodiscard]] Number signed_operand(LLVMValueRef user, unsigned index) const {
    return extend_sign(bits_of(LLVMGetOperand(user, index)), operand(user, index));
  }
};

// The number of members of a value's type: 1 if it is no structure.
unsigned member_count(LLVMValueRef value);

// An instruction or a constant expression whose result follows from its operands.
std::vector<Number> compute(const Piece& piece, LLVMValueRef value);

// Each gives the members of the call's result.
std::vector<Number> lift_builtin(const Piece& piece, LLVMValueRef call);  // of a function named "llvm.*"
std::vector<Number> lift_call(const Piece& piece, LLVMValueRef call);

// Writes the body of a function. An endless loop in it ends after `most_turns`.
void lift_blocks(const Piece& piece, LLVMValueRef function, std::int64_t most_turns);

}  // namespace spile::lifting
