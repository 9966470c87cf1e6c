// Reads a format of the kernel's printf family.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "platform/ir/ir.hpp"

namespace spile::lifting {

// Its conversion is one of d u o x X c s p, or 0.
struct KernelPiece : ir::FormatPiece {
  unsigned bits = 32;     // of a number
  std::string extension;  // the letters and digits after `%p`
};

// Refuses what the kernel would not print whole.
std::vector<KernelPiece> parse_kernel_format(std::string_view format);

}  // namespace spile::lifting
