// The System V calling conventions for x86-64 and i386.
#pragma once

#include "compiler/debuginfo/model/convention.hpp"
#include "platform/arch/x86_64/x86_64.hpp"

namespace spile::x86_64 {

extern const debuginfo::Convention convention;

// An operand is a size and then AT&T syntax, such as "-4@8(%rsp,%rax,4)".
std::vector<debuginfo::ValuePlace> parse_marker_operands(std::string_view text,
                                                         const debuginfo::SymbolLookup& find_symbol);

}  // namespace spile::x86_64
