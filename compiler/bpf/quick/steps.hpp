// A quick way from LLVM IR to BPF, for the bulk of a long script. LLVM's own back end takes thirty times as
// long.
//
// It knows only what Code writes: words, one stack word, and no loops. So a function's blocks have an order
// in which every edge goes forward, and a value needs one place from its first step to its last.
#pragma once

#include <llvm-c/Core.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "platform/bundle/bpf_image.hpp"

namespace spile::bpf::quick {

// Thrown for a function that must be left to LLVM.
struct Unsupported {};

using ValueId = std::uint32_t;
inline constexpr ValueId no_value = UINT32_MAX;

// A base plus a number, which then fits into an instruction.
struct Operand {
  enum class Base : std::uint8_t { nothing, value, symbol, frame };
  Base base = Base::nothing;
  std::int64_t number = 0;
  ValueId value = no_value;
  LLVMValueRef symbol = nullptr;
};

struct Step {
  enum class Kind : std::uint8_t {
    parameter,  // its number is `code`
    move,
    compute,  // `code` is a BPF_ADD or the like
    load,     // `code` is a BPF_DW or the like
    store,    // likewise; it takes the address and then the value
    atomic,   // `code` is BPF_ADD, BPF_XCHG or BPF_CMPXCHG; it takes the address, the value, and then the one
              // to expect
    call,     // the last operand is a helper's number or a function
    label,    // its number is `label`
    branch,   // `code` is a BPF_JEQ or the like, or BPF_JA with no operands
    leave,
  };
  Kind kind = Kind::move;
  std::int32_t code = 0;
  ValueId result = no_value;
  std::vector<Operand> operands;
  std::uint32_t label = 0;
};

struct Function {
  std::vector<Step> steps;
  std::uint32_t value_count = 0, label_count = 0;
};

Function read_function(LLVMValueRef function);

// A register, or a negative offset from the frame pointer. The stack word of Code comes first there.
using Place = std::int16_t;
inline constexpr Place unused = 0, stack_word = -8;
// By value. Registers 0 to 2 are left free for a step's own use.
std::vector<Place> place_values(const Function& function);

// Fills in the routine's code and its references.
void encode(const Function& function, const std::vector<Place>& places, abi::BpfRoutine& routine);

}  // namespace spile::bpf::quick
