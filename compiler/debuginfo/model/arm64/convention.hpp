// The procedure call standard of 64-bit Arm.
#pragma once

#include "compiler/debuginfo/model/convention.hpp"
#include "platform/arch/arm64/arm64.hpp"

namespace spile::arm64 {

extern const debuginfo::Convention convention;

// An operand is a size and then a number, a register or an address, such as "-4@[sp, 12]".
std::vector<debuginfo::ValuePlace> parse_marker_operands(std::string_view text,
                                                         const debuginfo::SymbolLookup& find_symbol);

}  // namespace spile::arm64
