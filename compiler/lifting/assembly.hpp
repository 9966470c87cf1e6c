// One piece of inline assembly, as each processor's lifter looks at it.
#pragma once

#include <fmt/core.h>

#include <algorithm>

#include "compiler/lifting/assembly_text.hpp"
#include "compiler/lifting/bits.hpp"
#include "compiler/lifting/memory.hpp"
#include "platform/base/text.hpp"

namespace spile::lifting {

struct InlineAssembly : Piece {
  LLVMValueRef call;
  std::string_view text = *assembly_of(call);
  std::string instructions = plain_instructions(text);
  std::vector<std::string_view> constraints = split(constraints_of(call), ",");

  [[nodiscard]] bool is(std::initializer_list<std::string_view> spellings) const {
    return std::ranges::count(spellings, instructions) != 0;
  }
  [[nodiscard]] Number input(unsigned index) const { return operand(call, index); }
  [[nodiscard]] LLVMValueRef argument(unsigned index) const { return LLVMGetOperand(call, index); }

  // Whether the inputs are these, and no output is in memory. The stack pointer does not count.
  [[nodiscard]] bool takes(std::initializer_list<bool> is_in_memory) const {
    std::vector<bool> found;
    for (const std::string_view constraint : constraints) {
      if (constraint.starts_with("=*")) return false;
      if (!constraint.starts_with('=') && !constraint.starts_with('~') && !constraint.ends_with("sp}"))
        found.push_back(constraint.starts_with('*'));
    }
    return std::ranges::equal(found, is_in_memory);
  }
  [[nodiscard]] bool has_tied_input() const { return std::ranges::count(constraints, "0") != 0; }

  [[nodiscard]] bool gives_nothing() const { return LLVMGetTypeKind(LLVMTypeOf(call)) == LLVMVoidTypeKind; }

  [[noreturn]] void refuse_as_unknown() const {
    refuse(fmt::format("runs the assembly '{}'", cut(instructions, ';').first));
  }

  // Barriers, and what hides a value from the optimiser.
  [[nodiscard]] std::vector<Number> unchanged_operands() const {
    if (gives_nothing()) return {};
    if (member_count(call) != 1 || !takes({false}) || !has_tied_input()) refuse_as_unknown();
    return {cut_to(bits_of(call), input(0))};
  }

  // The key starts with its count. The lowest bit of `branch` says which way the jump is meant.
  [[nodiscard]] Number static_key_label(Number key, Number branch) const {
    return (code.load(key, sizeof(int)) != 0) ^ (branch & 1);
  }

  [[nodiscard]] Number per_cpu_area() const {
    return code.load(
        unit.kernel.address_of(code, "__per_cpu_offset") + code.context(ir::Context::cpu) * word_bytes,
        word_bytes);
  }
};

}  // namespace spile::lifting
