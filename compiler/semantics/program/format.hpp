// The format strings of printf and sprintf.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "platform/ir/ir.hpp"

namespace spile::semantics {

struct ParsedFormat {
  ir::Format pieces;  // may also have the conversions m and M
  std::string error;  // empty if the format is well formed
};
ParsedFormat parse_format(std::string_view text);

inline bool reads_memory(const ir::FormatPiece& piece) {
  return piece.conversion == 'm' || piece.conversion == 'M';
}

// What a format takes, the widths and precisions that it leaves open included.
std::vector<ir::Type> argument_types(const ir::Format& format);

}  // namespace spile::semantics
