// The operands in a marker's note, such as "-4@8(%rsp,%rax,4)": a size, then AT&T assembler syntax.
#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "compiler/debuginfo/location.hpp"

namespace spile::probes {

using SymbolLookup = std::function<std::optional<debuginfo::Address>(std::string_view name)>;

// Gives each operand's value, widened to 64 bits, or a missing location that says what is wrong with it.
std::vector<debuginfo::Location> parse_marker_operands(std::string_view text,
                                                       const SymbolLookup& find_symbol);

}  // namespace spile::probes
