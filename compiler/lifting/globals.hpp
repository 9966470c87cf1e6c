// The script's globals, as STAP_GLOBAL_GET and STAP_GLOBAL_SET reach them.
#pragma once

#include "compiler/lifting/memory.hpp"

namespace spile::lifting {

struct Globals : Memory {
  // A string's value is the address of a copy.
  [[nodiscard]] Number get(LLVMValueRef call) const;
  void set(LLVMValueRef call) const;
  // Notes whether STAP_NEXT was used, and gives what was noted before.
  [[nodiscard]] Number exchange_passing_on(Number does) const;

 private:
  [[nodiscard]] ir::Operand script_value(ir::Type type, Number value) const;
  // Nothing for a scalar.
  [[nodiscard]] Code::Operands cursor(ir::Op lookup, ir::GlobalId global, LLVMValueRef call) const;
};

}  // namespace spile::lifting
