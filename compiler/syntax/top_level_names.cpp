// Finds what a library file defines at a fraction of the cost of lexing it: every start of `stap` scans the
// whole tapset. Only the few tokens after a defining keyword go through the lexer.
#include <algorithm>

#include "compiler/syntax/characters.hpp"
#include "compiler/syntax/lexer.hpp"
#include "compiler/syntax/parser.hpp"

namespace spile::syntax {
namespace {

void read_globals(Lexer& lexer, std::vector<std::string>& names) {
  for (Token token = lexer.next(); token.kind == Token::Kind::name; token = lexer.next()) {
    names.push_back(token.text);
    do {
      token = lexer.next();
    } while (!token.is(",") && token.kind != Token::Kind::keyword && token.kind != Token::Kind::end);
    if (!token.is(",")) return;
  }
}

void read_alias_names(Lexer& lexer, std::vector<std::string>& names) {
  std::string name;
  for (bool in_argument = false;;) {
    const Token token = lexer.next();
    if (token.kind == Token::Kind::end) return;
    if (in_argument || token.is("(")) {
      in_argument = !token.is(")");
    } else if (token.is("=") || token.is("+=")) {
      names.push_back(std::move(name));
      name = {};
    } else if (token.is_word() || token.is(".") || token.is("*")) {
      name += token.text;
    } else {
      return;
    }
  }
}

// The offset after the comment, string or embedded code at `at`, or else after one character.
std::size_t skip_non_word(std::string_view text, std::size_t at) {
  const auto past = [&](std::string_view closer, std::size_t from) {
    return std::min(text.find(closer, from), text.size()) + closer.size();
  };
  const char next = at + 1 < text.size() ? text[at + 1] : '\0';
  switch (text[at]) {
    case '#': return at > 0 && (text[at - 1] == '$' || text[at - 1] == '@') ? at + 1 : past("\n", at);
    case '/': return next == '/' ? past("\n", at) : next == '*' ? past("*/", at + 2) : at + 1;
    case '%': return next == '{' ? past("%}", at + 2) : at + 1;
    case '"':
      for (++at; at < text.size() && text[at] != '"' && text[at] != '\n'; ++at) at += text[at] == '\\';
      return at + 1;
    default: return at + 1;
  }
}

}  // namespace

TopLevelNames scan_top_level_names(std::string_view text) {
  TopLevelNames names;
  Arguments no_arguments;
  std::string_view previous_word;
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t start = at;
    while (at < text.size() && is_name_character(text[at])) ++at;
    if (at == start) {
      at = skip_non_word(text, at);
      continue;
    }
    const std::string_view word = text.substr(start, at - start);
    const bool is_component = start > 0 && (text[start - 1] == '.' || text[start - 1] == '>');
    if ((word == "probe" || word == "function" || word == "global") && !is_component &&
        previous_word != "private") {
      Lexer lexer(text, {0, static_cast<std::uint32_t>(at)}, no_arguments);
      if (word == "probe") {
        read_alias_names(lexer, names.aliases);
      } else if (word == "global") {
        read_globals(lexer, names.globals);
      } else if (Token name = lexer.next(); name.is_word()) {
        names.functions.push_back(std::move(name.text));
      }
    }
    previous_word = word;
  }
  return names;
}

}  // namespace spile::syntax
