// Puts a script's own text into C so that it stays text.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace spile::module {

std::string string_literal(std::string_view text);
std::string integer_literal(std::int64_t number);
std::string identifier(std::string_view name);    // with `_` for what C does not allow
std::string comment_text(std::string_view text);  // one line, which cannot end a comment of either kind

}  // namespace spile::module
