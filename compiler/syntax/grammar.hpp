// The grammar, behind one function so that only one file includes Boost.Spirit.
#pragma once

#include <optional>
#include <string>

#include "compiler/syntax/script_builder.hpp"

namespace spile::syntax {

// Reads one probe, function, declaration or piece of embedded code, and moves `next` past it. On a mistake,
// leaves `next` at the token that does not fit and returns what was expected there. May throw ItemAbandoned.
std::optional<std::string> parse_item(const Token*& next, const Token* end, ScriptBuilder& builder);

}  // namespace spile::syntax
