// The kernel's conversions for network addresses and UUIDs: %pI4, %pI6c, %pISp, %pM, %pU and their kin.
#pragma once

#include "compiler/lifting/code.hpp"

namespace spile::lifting {

inline constexpr std::size_t longest_address_text = 53;  // an IPv6 address in brackets, with a port

// Gives a string. `extension` is what follows `%p`, and any other is refused.
ir::Operand format_address(Code& code, std::string_view extension, Number pointer);

}  // namespace spile::lifting
