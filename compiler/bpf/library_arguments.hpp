// The constants that routines of runtime/library take, for both back ends that call them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "platform/bundle/arena.h"
#include "platform/ir/ir.hpp"

namespace spile::bpf {

// Where spile_element_field() finds something in an element.
struct ElementField {
  std::uint64_t place = sizeof(spile_element);
  std::uint64_t mode = 0;
};
ElementField key_field(const ir::Global& global, std::size_t index);
ElementField sort_field(const ir::Global& global, const ir::Instruction& sort);

std::uint64_t variance_shift(const ir::Global& global);
std::uint64_t format_flags(const ir::FormatPiece& piece);

}  // namespace spile::bpf
