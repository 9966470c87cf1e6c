// Writes a tree as text that parses again to the same tree.
#pragma once

#include <string>
#include <string_view>

#include "compiler/syntax/tree.hpp"

namespace spile::syntax {

std::string to_text(const Expression& expression);
std::string to_text(const Statement& statement);  // without a final newline
std::string to_text(const ProbePoint& point);     // as `stap -l` and pp() write it
std::string to_text(const Script& script);

// A string literal, with its quotes, whose value is `text`.
std::string quote(std::string_view text);

}  // namespace spile::syntax
