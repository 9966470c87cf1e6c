#include "compiler/module/c_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

namespace spile::module {

std::string string_literal(std::string_view text) {
  std::string literal = "\"";
  for (const char character : text) {
    if (character == '\n') {
      literal += "\\n";
    } else if (character < ' ' || character > '~' || character == '"' || character == '\\') {
      literal += fmt::format("\\{:03o}", static_cast<unsigned char>(character));
    } else {
      literal += character;
    }
  }
  return literal + '"';
}

std::string integer_literal(std::int64_t number) {
  if (number == INT64_MIN) return "(-0x7fffffffffffffffL - 1)";
  return number < 0 ? fmt::format("({}L)", number) : fmt::format("{}L", number);
}

std::string identifier(std::string_view name) {
  std::string result(name);
  std::replace_if(
      result.begin(), result.end(), [](unsigned char each) { return std::isalnum(each) == 0; }, '_');
  return result;
}

std::string comment_text(std::string_view text) {
  std::string result = string_literal(text);
  for (std::size_t at = 1; at < result.size(); ++at) {
    const std::string_view pair = std::string_view(result).substr(at - 1, 2);
    if (pair == "*/" || pair == "/*") result.insert(at, 1, ' ');
  }
  return result;
}

}  // namespace spile::module
