#include "compiler/syntax/lexer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "compiler/syntax/characters.hpp"

namespace spile::syntax {
namespace {

constexpr std::string_view keywords[] = {
    "probe",  "global", "private", "function", "if",       "else", "for",    "foreach", "in",  "limit",
    "return", "delete", "while",   "break",    "continue", "next", "string", "long",    "try", "catch"};

// Longest first.
constexpr std::string_view long_symbols[] = {"<<<", "<<=", ">>=", ">>>", "==", "!=", "<=", ">=", "=~", "!~",
                                             "+=",  "-=",  "*=",  "/=",  "%=", "&=", "^=", "|=", ".=", "&&",
                                             "||",  "++",  "--",  "->",  "<<", ">>", "%(", "%?", "%:", "%)"};

// What web pages and word processors put between words. The last is Latin-1's no-break space.
constexpr std::string_view foreign_spaces[] = {"\u00a0", "\u2002", "\u2003", "\u2007", "\u2009",
                                               "\u200b", "\u202f", "\u3000", "\ufeff", "\xa0"};

struct LookAlike {
  std::string_view text, name, meant;
};
constexpr LookAlike look_alikes[] = {
    {"\u201c", "a curly quote", "\""}, {"\u201d", "a curly quote", "\""}, {"\u201e", "a curly quote", "\""},
    {"\u2018", "a curly quote", "\""}, {"\u2019", "a curly quote", "\""}, {"\x93", "a curly quote", "\""},
    {"\x94", "a curly quote", "\""},   {"\u2013", "a long dash", "-"},    {"\u2014", "a long dash", "-"},
    {"\u2212", "a minus sign", "-"},   {"\u00d7", "a times sign", "*"}};

int digit_value(char c, int base) {
  int value = 0;
  return std::from_chars(&c, &c + 1, value, base).ec == std::errc{} ? value : -1;
}

}  // namespace

Token invalid_token(const char* mistake, source::Location location, std::string message) {
  return {.kind = Token::Kind::invalid, .location = location, .text = std::move(message), .mistake = mistake};
}

std::string describe(const Token& token) {
  switch (token.kind) {
    case Token::Kind::end: return "the end of the input";
    case Token::Kind::name:
    case Token::Kind::target_name: return fmt::format("identifier '{}'", token.text);
    case Token::Kind::keyword: return fmt::format("keyword '{}'", token.text);
    case Token::Kind::number: return fmt::format("number '{}'", token.text);
    case Token::Kind::string: return fmt::format("string '{}'", token.text.substr(0, token.text.find('\n')));
    case Token::Kind::at_name:
    case Token::Kind::symbol: return fmt::format("operator '{}'", token.text);
    case Token::Kind::embedded_code: return "embedded-code";
    case Token::Kind::invalid: break;
  }
  return "token";
}

Lexer::Lexer(std::string_view text, source::Location start, Arguments& arguments)
    : text_(text), position_(start), arguments_(arguments) {}

char Lexer::peek(std::size_t ahead) const {
  if (ahead < pasted_.size()) return pasted_[pasted_.size() - 1 - ahead];
  const std::size_t at = position_.offset + ahead - pasted_.size();
  return at < text_.size() ? text_[at] : '\0';
}

bool Lexer::looking_at(std::string_view text) const {
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (peek(i) != text[i]) return false;
  }
  return true;
}

char Lexer::take() {
  const char c = peek();
  if (!pasted_.empty()) {
    pasted_.pop_back();
  } else if (!at_end()) {
    ++position_.offset;
  }
  return c;
}

void Lexer::skip(std::size_t count) {
  while (count-- > 0) take();
}

std::string Lexer::take_while(bool (*wanted)(char)) {
  std::string text;
  while (wanted(peek())) text += take();
  return text;
}

bool Lexer::skip_past(std::string_view closer, std::string* skipped) {
  while (!looking_at(closer)) {
    if (at_end()) return false;
    const char c = take();
    if (skipped) *skipped += c;
  }
  skip(closer.size());
  return true;
}

bool Lexer::skip_space() {
  if (is_space(peek())) {
    take();
    return true;
  }
  if (peek() == '#' || looking_at("//")) {
    skip_past("\n", nullptr);
    return true;
  }
  if (peek() >= 0) return false;
  const auto* space = std::find_if(std::begin(foreign_spaces), std::end(foreign_spaces),
                                   [&](std::string_view text) { return looking_at(text); });
  if (space == std::end(foreign_spaces)) return false;
  skip(space->size());
  return true;
}

Token Lexer::next() {
  Token token{.touches_previous = true};
  for (;;) {
    token.location = here();
    if (skip_space()) {
      token.touches_previous = false;
    } else if (looking_at("/*")) {
      skip(2);
      token.touches_previous = false;
      if (!skip_past("*/", nullptr)) {
        return invalid_token("unclosed-comment", token.location, "this comment has no closing '*/'");
      }
    } else if ((peek() == '$' || peek() == '@') && (peek(1) == '#' || is_digit(peek(1)))) {
      if (read_argument(token)) return token;
    } else {
      break;
    }
  }

  const char first = peek();
  if (at_end()) {
    token.kind = Token::Kind::end;
  } else if (is_digit(first)) {
    token.kind = Token::Kind::number;
    token.text = take_while(is_letter_or_digit);
  } else if (first == '$' || first == '@') {
    token.kind = take() == '$' ? Token::Kind::target_name : Token::Kind::at_name;
    token.text = first + take_while(is_name_character);
  } else if (is_name_character(first)) {
    token.text = take_while(is_name_character);
    const bool reserved =
        std::find(std::begin(keywords), std::end(keywords), token.text) != std::end(keywords);
    token.kind = reserved ? Token::Kind::keyword : Token::Kind::name;
  } else if (first == '"') {
    read_string(token);
  } else if (looking_at("%{")) {
    skip(2);
    token.kind = Token::Kind::embedded_code;
    if (!skip_past("%}", &token.text)) {
      return invalid_token("unclosed-embedded-code", token.location,
                           "this embedded code has no closing '%}'");
    }
  } else if (first > ' ' && first < '\x7f') {
    read_symbol(token);
  } else {
    read_foreign_character(token);
  }
  return token;
}

Tokens Lexer::all() {
  Tokens tokens;
  do {
    tokens.push_back(next());
  } while (tokens.back().kind != Token::Kind::end);
  return tokens;
}

// Returns whether it made a token. `$1` makes none: its characters join whatever follows it.
bool Lexer::read_argument(Token& token) {
  const bool nested = !pasted_.empty();
  const char sigil = take();
  const std::string digits = peek() == '#' ? std::string(1, take()) : take_while(is_digit);
  if (nested) {
    token = invalid_token("nested-argument", token.location,
                          fmt::format("a script argument may not itself hold '{}{}'", sigil, digits));
    return true;
  }

  const std::size_t count = arguments_.values.size();
  std::string value = std::to_string(count);
  if (digits != "#") {
    std::size_t number = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), number);
    if (number == 0 || number > count) {
      token = invalid_token("missing-argument", token.location,
                            fmt::format("command line argument {}{} is out of range: the script was given {}",
                                        sigil, digits, count == 0 ? "none" : value));
      return true;
    }
    arguments_.used[number - 1] = true;
    value = arguments_.values[number - 1];
  }

  if (sigil == '$') {
    pasted_.assign(value.rbegin(), value.rend());
    pasted_at_ = token.location;
    return false;
  }
  token.kind = Token::Kind::string;
  token.text = std::move(value);
  return true;
}

void Lexer::read_string(Token& token) {
  take();
  token.kind = Token::Kind::string;
  bool well_formed = true;
  while (peek() != '"') {
    if (at_end() || peek() == '\n') {
      const bool curly = token.text.find("\u201d") != std::string::npos;
      token = invalid_token("unclosed-string", token.location,
                            curly ? "this string ends in a curly quote; write \" instead"
                                  : "this string has no closing quote on its line");
      return;
    }
    const char c = take();
    if (c != '\\') {
      token.text += c;
    } else if (!read_escape(token.text)) {
      well_formed = false;
    }
  }
  take();
  if (!well_formed) token = invalid_token("bad-escape", token.location, "'\\x' needs a hexadecimal digit");
}

// Unlike C, the language lets a backslash come before any character, which then stands for itself.
bool Lexer::read_escape(std::string& value) {
  const auto read_code = [&](int base, int most_digits) {
    int code = 0;
    int digits = 0;
    for (; digits < most_digits && digit_value(peek(), base) >= 0 && code * base <= 0xff; ++digits) {
      code = code * base + digit_value(take(), base);
    }
    value += static_cast<char>(code);
    return digits > 0;
  };
  if (digit_value(peek(), 8) >= 0) return read_code(8, 3);
  const char c = take();
  if (c == 'x') return read_code(16, 16);
  const std::size_t control = std::string_view("abtnvfr").find(c);
  if (control != std::string_view::npos) {
    value += static_cast<char>('\a' + control);
  } else if (c != '\n') {
    value += c;
  }
  return true;
}

void Lexer::read_symbol(Token& token) {
  token.kind = Token::Kind::symbol;
  for (const std::string_view symbol : long_symbols) {
    if (!looking_at(symbol)) continue;
    token.text = symbol;
    skip(symbol.size());
    return;
  }
  token.text = take();
  if (token.text == "'") token = invalid_token("single-quote", token.location, "strings need double quotes");
}

void Lexer::read_foreign_character(Token& token) {
  for (const LookAlike& character : look_alikes) {
    if (!looking_at(character.text)) continue;
    skip(character.text.size());
    token = invalid_token("look-alike-character", token.location,
                          fmt::format("this is {}; write {} instead", character.name, character.meant));
    return;
  }
  const auto byte = static_cast<std::uint8_t>(take());
  token = invalid_token("stray-character", token.location,
                        fmt::format("stray byte {:#04x} outside a string or comment", byte));
}

}  // namespace spile::syntax
