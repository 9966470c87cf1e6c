// Makes one function of several that differ only in their string literals.
#pragma once

#include <vector>

#include "platform/ir/ir.hpp"

namespace spile::ir {

struct AlikeFunctions {
  struct Call {
    std::size_t function = 0;
    std::vector<Operand> arguments;
  };
  std::vector<Function> functions;
  std::vector<Call> calls;  // by original function: what does the same
};

// The originals must take no parameters, and their strings must have their bounds.
AlikeFunctions merge_alike(const Program& program, const std::vector<Function>& originals);

}  // namespace spile::ir
