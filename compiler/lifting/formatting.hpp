// The kernel's printf family, for constant formats.
#pragma once

#include "compiler/lifting/memory.hpp"

namespace spile::lifting {

struct FormatCall {
  LLVMValueRef call;
  unsigned format;              // which argument that is; the values follow
  bool shows_pointers = false;  // the kernel's own functions hash the value of a %p
};

// Does what snprintf() does.
Number format_into(const Piece& piece, const Destination& to, Number size, const FormatCall& call);
void print_formatted(const Piece& piece, ir::Stream stream, const FormatCall& call);

}  // namespace spile::lifting
