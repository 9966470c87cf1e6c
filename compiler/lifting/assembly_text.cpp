#include "compiler/lifting/assembly_text.hpp"

#include <cctype>

#include "platform/base/text.hpp"

namespace spile::lifting {
namespace {

std::string without_comments(std::string_view assembly) {
  std::string text;
  while (!assembly.empty()) {
    if (assembly.starts_with("/*")) {
      assembly.remove_prefix(std::min(assembly.find("*/"), assembly.size() - 2) + 2);
    } else if (assembly.starts_with('#')) {
      assembly.remove_prefix(std::min(assembly.find('\n'), assembly.size()));
    } else {
      text += assembly[0];
      assembly.remove_prefix(1);
    }
  }
  return text;
}

// The kernel's inline assembly has only labels that are numbers.
std::string_view without_labels(std::string_view statement) {
  for (;;) {
    statement.remove_prefix(std::min(statement.find_first_not_of(" \t"), statement.size()));
    const std::size_t end = statement.find_first_not_of("0123456789");
    if (end == 0 || end == std::string_view::npos || statement[end] != ':') return statement;
    statement.remove_prefix(end + 1);
  }
}

// Turns "${1:a}" into "$1".
std::string without_modifiers(std::string text) {
  for (std::size_t start = 0; (start = text.find("${", start)) != std::string::npos; ++start) {
    const std::size_t end = text.find('}', start);
    if (end == std::string::npos) break;
    text.replace(start + 1, end - start,
                 std::string(cut(text.substr(start + 2, end - start - 2), ':').first));
  }
  return text;
}

}  // namespace

std::string plain_instructions(std::string_view assembly) {
  const std::string text = without_comments(assembly);
  std::string instructions;
  int other_sections = 0;
  for (const std::string_view statement : split(text, "\n;")) {
    const std::vector<std::string_view> words = split(without_labels(statement));
    if (words.empty() || words[0] == ".skip") continue;
    if (words[0] == ".pushsection" || words[0] == ".popsection") {
      other_sections += words[0] == ".pushsection" ? 1 : -1;
    } else if (other_sections == 0) {
      if (!instructions.empty()) instructions += ';';
      for (std::size_t index = 0; index < words.size(); ++index)
        (instructions += index == 1 ? " " : "") += words[index];
    }
  }
  return without_modifiers(instructions);
}

}  // namespace spile::lifting
