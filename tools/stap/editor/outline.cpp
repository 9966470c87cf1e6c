#include "tools/stap/editor/outline.hpp"

#include <algorithm>

#include "compiler/syntax/lexer.hpp"
#include "platform/base/text.hpp"

namespace spile::editor {
namespace {

using syntax::Token;

syntax::Tokens tokens_of(std::string_view text) {
  syntax::Arguments none;
  return syntax::Lexer(text, {1, 0}, none).all();
}

std::string trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t\r\n")));
  return std::string(text.substr(0, text.find_last_not_of(" \t\r\n") + 1));
}

// The tapset's `///` lines are for its users, and then its `#` lines are not.
std::string comment_above(std::string_view text, std::size_t line_start) {
  std::string for_users, other;
  while (line_start > 0) {
    text = text.substr(0, line_start - 1);
    line_start = text.rfind('\n') + 1;
    const std::string line = trimmed(text.substr(line_start));
    if ((!line.starts_with('#') && !line.starts_with("//")) || line.starts_with("#!")) break;
    (line.starts_with("///") ? for_users : other)
        .insert(0, line.substr(std::min(line.size(), line.find_first_not_of("#/"))));
  }
  return trimmed(for_users.empty() ? other : for_users);
}

class Outliner {
 public:
  Outliner(const std::string& text, const std::string& path)
      : text_(text), path_(path), tokens_(tokens_of(text)) {}

  std::vector<Definition> run() {
    for (std::size_t at = 0; at + 2 < tokens_.size(); ++at) {
      const Token& token = tokens_[at];
      if (at > 0 && tokens_[at - 1].is(".")) continue;
      if (token.is("function") && tokens_[at + 1].is_word())
        add(Definition::Kind::function, at, at + 1, tokens_[at + 1].text, until(at, "{"));
      if (token.text == "@define")
        add(Definition::Kind::macro, at, at + 1, '@' + tokens_[at + 1].text, until(at, "%("));
      if (token.is("probe")) read_aliases(at);
      if (token.is("global")) read_globals(at);
    }
    return std::move(found_);
  }

 private:
  [[nodiscard]] std::string until(std::size_t from, std::string_view symbol) const {
    std::size_t to = from;
    while (to + 1 < tokens_.size() && !tokens_[to].is(symbol) &&
           tokens_[to].kind != Token::Kind::embedded_code)
      ++to;
    return trimmed(text_.substr(tokens_[from].location.offset,
                                tokens_[to].location.offset - tokens_[from].location.offset));
  }

  void read_aliases(std::size_t keyword) {
    std::string name;
    for (std::size_t at = keyword + 1, first = at;; ++at) {
      const Token& token = tokens_[at];
      if (token.is_word() || token.is(".")) {
        name += token.text;
      } else if (token.is("=") || token.is("+=")) {
        add(Definition::Kind::alias, keyword, first, name, "probe " + name);
        name.clear();
        first = at + 1;
      } else {
        return;
      }
    }
  }

  void read_globals(std::size_t keyword) {
    for (std::size_t at = keyword + 1; tokens_[at].kind == Token::Kind::name; ++at) {
      add(Definition::Kind::global, keyword, at, tokens_[at].text, "global " + tokens_[at].text);
      while (!tokens_[at].is(",") && tokens_[at].kind != Token::Kind::keyword &&
             tokens_[at].kind != Token::Kind::end)
        ++at;
      if (!tokens_[at].is(",")) return;
    }
  }

  void add(Definition::Kind kind, std::size_t keyword, std::size_t name_token, std::string name,
           std::string signature) {
    const std::uint32_t offset = tokens_[name_token].location.offset;
    line_ += std::count(text_.begin() + counted_, text_.begin() + std::max(offset, counted_), '\n');
    counted_ = std::max(offset, counted_);
    const auto start_of_line = [&](std::size_t place) { return text_.substr(0, place).rfind('\n') + 1; };
    found_.push_back({kind, std::move(name), std::move(signature),
                      comment_above(text_, start_of_line(tokens_[keyword].location.offset)),
                      keyword > 0 && tokens_[keyword - 1].is("private"), path_, line_,
                      static_cast<std::uint32_t>(offset - start_of_line(offset))});
  }

  std::string_view text_;
  const std::string& path_;
  syntax::Tokens tokens_;
  std::vector<Definition> found_;
  std::uint32_t line_ = 0, counted_ = 0;  // the line of the offset `counted_`
};

}  // namespace

std::vector<Definition> definitions_in(const std::string& text, const std::string& path) {
  return Outliner(text, path).run();
}

Surroundings surroundings_of(const std::string& text, std::size_t offset) {
  const std::string_view before = std::string_view(text).substr(0, offset);
  const syntax::Tokens tokens = tokens_of(before);
  Surroundings found;
  std::size_t points_start = 0, point_start = 0;
  int depth = 0;
  bool is_in_choices = false;  // as in syscall.{read,write}
  for (std::size_t at = 0; at + 1 < tokens.size(); ++at) {
    const Token& token = tokens[at];
    const std::size_t end = token.location.offset + token.text.size();
    const bool follows_dot = at > 0 && tokens[at - 1].is(".");
    if (token.is("probe") || (token.is("function") && !follows_dot)) {
      found = {.is_in_points = token.is("probe")};
      points_start = point_start = end;
      depth = 0;
    } else if (found.is_in_points && (is_in_choices || (token.is("{") && follows_dot))) {
      is_in_choices = !token.is("}");
    } else if (found.is_in_points && (token.is(",") || token.is("=") || token.is("+="))) {
      point_start = end;
      if (!token.is(",")) points_start = end;
    } else if (token.is("{")) {
      if (found.is_in_points)
        found.points = trimmed(before.substr(points_start, token.location.offset - points_start));
      found.is_in_points = false;
      ++depth;
    } else if (token.is("}")) {
      --depth;
    } else if (token.kind == Token::Kind::name && !found.is_in_points && !tokens[at + 1].is("(") &&
               end < offset) {
      found.names.push_back(token.text);
    }
  }
  found.is_in_body = depth > 0;
  if (found.is_in_points) found.points = trimmed(before.substr(point_start));
  return found;
}

}  // namespace spile::editor
