// What the lifter must know of the processor that the kernel's headers are for.
#pragma once

#include "compiler/lifting/piece.hpp"

namespace spile::lifting {

struct Processor {
  std::vector<std::string> clang_flags;
  // Options of the kernel's configuration that change only how its headers spell an operation.
  std::vector<std::string> dropped_options;
  // These two refuse any assembly that they do not know.
  std::vector<Number> (*lift_assembly)(const Piece& piece, LLVMValueRef call);
  // Of an `asm goto`: the number of the label that it jumps to, from 1, or else 0.
  Number (*choose_label)(const Piece& piece, LLVMValueRef jump);
  // Whether the assembly looks at this CPU's own data, such as its current task.
  bool (*reads_this_cpu)(std::string_view assembly);
};

const Processor& processor_for(const Arch& arch);

}  // namespace spile::lifting
