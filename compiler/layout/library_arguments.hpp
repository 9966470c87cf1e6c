// The constants that routines of runtime/library take, for both back ends that call them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "platform/bundle/storage.hpp"

namespace spile::layout {

// Where spile_element_field() finds something in an element.
struct ElementField {
  std::uint64_t place = abi::cell_offset;
  std::uint64_t mode = 0;
};
ElementField key_field(const ir::Global& global, const abi::Storage& storage, std::size_t index);
ElementField sort_field(const ir::Global& global, const abi::Storage& storage, const ir::Instruction& sort);

bool keeps_extremes(const ir::Global& global);
spile_stats_plan stats_plan(const ir::Global& global);
std::uint64_t format_flags(const ir::FormatPiece& piece);

}  // namespace spile::layout
