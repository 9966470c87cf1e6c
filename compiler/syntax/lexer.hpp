// Cuts text into tokens, and pastes in the script's arguments.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/source/sources.hpp"

namespace spile::syntax {

struct Token {
  enum class Kind : std::uint8_t {
    end,
    name,
    keyword,
    target_name,  // begins with `$`
    at_name,      // begins with `@`
    number,
    string,         // text: its value
    symbol,         // an operator or punctuation
    embedded_code,  // text: what is between %{ and %}
    invalid,        // text: what is wrong. It is a mistake only if no conditional drops it.
  };
  Kind kind = Kind::end;
  bool touches_previous = false;  // no space or comment comes before it
  std::uint32_t branch = 0;       // the conditional's branch that it lies in, from 1
  source::Location location;
  std::string text;
  const char* mistake = nullptr;  // of an invalid token: the diagnostic's id

  [[nodiscard]] bool is(std::string_view spelling) const {
    return (kind == Kind::symbol || kind == Kind::keyword) && text == spelling;
  }
  [[nodiscard]] bool is_word() const { return kind == Kind::name || kind == Kind::keyword; }
};
using Tokens = std::vector<Token>;

Token invalid_token(const char* mistake, source::Location location, std::string message);

// As messages name it: "identifier 'a'", "operator '/'".
std::string describe(const Token& token);

struct Arguments {
  std::vector<std::string> values;
  std::vector<bool> used;  // one for each value
};

class Lexer {
 public:
  // Reads `text` from the offset of `start`.
  Lexer(std::string_view text, source::Location start, Arguments& arguments);

  Token next();
  Tokens all();  // the last is Kind::end

 private:
  [[nodiscard]] char peek(std::size_t ahead = 0) const;
  [[nodiscard]] bool looking_at(std::string_view text) const;
  [[nodiscard]] bool at_end() const { return pasted_.empty() && position_.offset >= text_.size(); }
  [[nodiscard]] source::Location here() const { return pasted_.empty() ? position_ : pasted_at_; }
  char take();
  void skip(std::size_t count);
  std::string take_while(bool (*wanted)(char));

  bool skip_space();
  bool skip_past(std::string_view closer, std::string* skipped);
  bool read_argument(Token& token);
  void read_string(Token& token);
  bool read_escape(std::string& value);
  void read_symbol(Token& token);
  void read_foreign_character(Token& token);

  std::string_view text_;
  source::Location position_;
  Arguments& arguments_;
  std::string pasted_;  // what is left of a `$1`, reversed, to be read before the rest of the text
  source::Location pasted_at_;
};

}  // namespace spile::syntax
