#include "compiler/syntax/c_words.hpp"

#include <algorithm>
#include <cctype>
#include <string>

namespace spile::syntax {
namespace {

bool is_in_name(unsigned char character) { return std::isalnum(character) != 0 || character == '_'; }

// `code` is not empty.
std::size_t length_of_first(std::string_view code) {
  const auto through = [&](std::string_view end) {
    return std::min(code.find(end, 2), code.size() - end.size()) + end.size();
  };
  if (code.starts_with("/*")) return through("*/");
  if (code.starts_with("//")) return through("\n");
  if (is_in_name(code[0])) return std::find_if_not(code.begin(), code.end(), is_in_name) - code.begin();
  if (code[0] != '"' && code[0] != '\'') return 1;
  std::size_t at = 1;
  while (at < code.size() && code[at] != code[0] && code[at] != '\n') at += code[at] == '\\' ? 2 : 1;
  return std::min(at + 1, code.size());
}

}  // namespace

std::vector<std::string_view> c_words(std::string_view code) {
  std::vector<std::string_view> words;
  while (!code.empty()) {
    const std::string_view word = code.substr(0, length_of_first(code));
    code.remove_prefix(word.size());
    const bool is_space = std::isspace(static_cast<unsigned char>(word[0])) != 0;
    if (!is_space && !word.starts_with("/*") && !word.starts_with("//")) words.push_back(word);
  }
  return words;
}

bool has_annotation(std::string_view code, std::string_view annotation) {
  return code.find("/* " + std::string(annotation) + " */") != std::string_view::npos;
}

std::vector<std::string_view> annotated_names(std::string_view code, std::string_view prefix) {
  const std::string start = "/* " + std::string(prefix);
  std::vector<std::string_view> names;
  for (std::size_t at = code.find(start); at != std::string_view::npos; at = code.find(start)) {
    code.remove_prefix(at + start.size());
    names.emplace_back(code.begin(), std::find_if_not(code.begin(), code.end(), is_in_name));
  }
  return names;
}

}  // namespace spile::syntax
