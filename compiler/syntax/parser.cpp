#include "compiler/syntax/parser.hpp"

#include <fmt/core.h>

#include <span>

#include "compiler/source/other_tracers.hpp"
#include "compiler/source/spelling.hpp"
#include "compiler/syntax/builtins.hpp"
#include "compiler/syntax/grammar.hpp"
#include "compiler/syntax/macros.hpp"

namespace spile::syntax {
namespace {

using Notes = std::vector<source::Note>;

constexpr std::size_t max_errors_per_file = 20;

// Whether the token looks like the start of an item, rather than a part of a probe point or a member.
bool begins_item(const Token* token) {
  if (token[-1].is(".") || token[-1].is("->")) return false;
  if (token->is("probe")) return token[1].is_word() || token[1].is("*") || token[1].is("{");
  return (token->is("function") || token->is("global") || token->is("private")) && token[1].is_word();
}

// Where to go on after a mistake: at the next item outside the failed one's braces, or, if those never
// close, at the next item of all.
const Token* find_next_item(const Token* start, const Token* failure) {
  const Token* first_inside = nullptr;
  int depth = 0;
  const Token* token = start;
  for (; token->kind != Token::Kind::end; ++token) {
    if (token > start && token >= failure && begins_item(token)) {
      if (depth <= 0) return token;
      if (!first_inside) first_inside = token;
    }
    depth += token->is("{") - token->is("}");
  }
  return depth > 0 && first_inside ? first_inside : token;
}

const Token* innermost_open_bracket(std::span<const Token> tokens) {
  std::vector<const Token*> open;
  for (const Token& token : tokens) {
    if (token.is("(") || token.is("[") || token.is("{")) open.push_back(&token);
    if ((token.is(")") || token.is("]") || token.is("}")) && !open.empty()) open.pop_back();
  }
  return open.empty() ? nullptr : open.back();
}

// Parses the preprocessed tokens of one file, and words its syntax errors.
class FileParser {
 public:
  FileParser(const Expanded& input, Dialect dialect, const Conditionals& conditionals,
             const source::Sources& sources, source::Diagnostics& diagnostics)
      : input_(input),
        conditionals_(conditionals),
        sources_(sources),
        diagnostics_(diagnostics),
        builder_(diagnostics, dialect) {}

  Script run() {
    const std::size_t error_limit = diagnostics_.error_count() + max_errors_per_file;
    const Token* next = input_.tokens.data();
    while (next->kind != Token::Kind::end && diagnostics_.error_count() < error_limit) next = read_item(next);
    return builder_.take_script();
  }

 private:
  const Token* read_item(const Token* start) {
    const std::size_t earlier_errors = diagnostics_.error_count();
    const Token* next = start;
    builder_.start_item();
    try {
      if (const auto expected = parse_item(next, &input_.tokens.back(), builder_)) {
        report(*expected, start, *next);
        return find_next_item(start, next);
      }
    } catch (const ItemAbandoned&) {
      return find_next_item(start, start);
    }
    if (diagnostics_.error_count() == earlier_errors) builder_.commit_item();
    return next;
  }

  void report(const std::string& expected, const Token* start, const Token& found) {
    source::Diagnostic diagnostic{.severity = source::Severity::parse_error, .location = found.location};
    if (found.kind == Token::Kind::invalid) {
      diagnostic.id = found.mistake;
      diagnostic.message = found.text;
    } else if (found.kind == Token::Kind::at_name && !find_builtin(found.text)) {
      diagnostic.id = "unknown-operator";
      diagnostic.message = fmt::format("unknown operator or macro '{}'", found.text);
      std::vector<std::string> names = input_.macro_names;
      for (const Builtin& builtin : builtins()) names.emplace_back(builtin.name);
      diagnostic.notes = source::advice_for_word(found.text);
      const Token& next = *(&found + 1);
      if (next.is("[") || next.is("=") || next.is("++"))
        diagnostic.notes = {
            {{}, "a variable has no '@': declare it with 'global NAME', and write NAME[KEY]"}};
      if (diagnostic.notes.empty()) diagnostic.notes = source::did_you_mean(found.text, names);
    } else {
      diagnostic.id = "unexpected-token";
      diagnostic.message = fmt::format("expected {}, but saw {}", expected, describe(found));
      diagnostic.notes = hints(expected, start, found);
      if (found.kind == Token::Kind::end) diagnostic.location = (&found - 1)->location;
    }
    const Token& chosen = found.branch == 0 && &found > start ? *(&found - 1) : found;
    if (chosen.branch != 0) diagnostic.notes.push_back(conditionals_.explain(chosen));
    diagnostics_.report(std::move(diagnostic));
  }

  [[nodiscard]] Notes hints(std::string_view expected, const Token* start, const Token& found) const {
    const Token* point = start->is("probe") && &found != start ? start + 1 : start;
    if (&found <= point + 1 && point->location.known()) {
      const std::string_view text = sources_.file(point->location).text;
      if (Notes advice = source::advice_for_probe(text.substr(point->location.offset)); !advice.empty())
        return advice;
    }
    if (&found == start) {
      if (found.kind != Token::Kind::name) return {};
      return source::did_you_mean(found.text, {"probe", "function", "global", "private"});
    }
    const bool wants_closer =
        expected.ends_with("')'") || expected.ends_with("']'") || expected.ends_with("'}'");
    const Token* opener = wants_closer ? innermost_open_bracket({start, &found}) : nullptr;
    if (!opener) return {};
    // A block may hold any mistake, so its brace is only worth showing where the block should have ended.
    const bool worth_showing =
        opener->is("{") ? found.kind == Token::Kind::end || begins_item(&found)
                        : sources_.position(opener->location).line != sources_.position(found.location).line;
    if (!worth_showing) return {};
    return {{opener->location, fmt::format("this '{}' is still open", opener->text)}};
  }

  const Expanded& input_;
  const Conditionals& conditionals_;
  const source::Sources& sources_;
  source::Diagnostics& diagnostics_;
  ScriptBuilder builder_;
};

}  // namespace

struct Parser::State {
  source::Sources& sources;
  source::Diagnostics& diagnostics;
  Environment environment;
  Arguments arguments{environment.arguments, std::vector<bool>(environment.arguments.size())};
  Conditionals conditionals{environment, diagnostics};
  MacroLibrary library{environment.macro_files, sources, diagnostics, conditionals, arguments};
};

Parser::Parser(source::Sources& sources, source::Diagnostics& diagnostics, Environment environment)
    : state_(new State{sources, diagnostics, std::move(environment)}) {}

Parser::~Parser() = default;

Script Parser::parse(const source::File& file, Role role) {
  auto& [sources, diagnostics, environment, arguments, conditionals, library] = *state_;
  Tokens written = Lexer(file.text, file.start, arguments).all();
  if (older_than(environment, "3.0")) {
    // The tapset is written in today's language. The last token is the file's end.
    for (Token& token : written) {
      if (token.is("private") && (role == Role::user_script || !(&token)[1].is_word()))
        token.kind = Token::Kind::name;
    }
  }

  std::optional<Expanded> input = expand_macros(written, library, sources, diagnostics);
  if (!input) return {};
  std::optional<Tokens> selected = conditionals.select(std::move(input->tokens));
  if (!selected) return {};
  input->tokens = std::move(*selected);

  if (role == Role::user_script && input->tokens.size() == 1) {
    diagnostics.parse_error("empty-script", {},
                            fmt::format("input file '{}' is empty{}", file.name,
                                        written.size() > 1 ? " after preprocessing" : ""));
  }
  const Dialect dialect{.privileged = environment.guru || role == Role::library,
                        .assignment_ends_ternary = older_than(environment, "4.0")};
  return FileParser(*input, dialect, conditionals, sources, diagnostics).run();
}

std::vector<std::size_t> Parser::unused_arguments() const {
  std::vector<std::size_t> unused;
  for (std::size_t i = 0; i < state_->arguments.used.size(); ++i) {
    if (!state_->arguments.used[i]) unused.push_back(i + 1);
  }
  return unused;
}

std::string describe_token(const source::Sources& sources, Location location) {
  if (!location.known()) return "token";
  Arguments none;
  return describe(Lexer(sources.file(location).text, location, none).next());
}

}  // namespace spile::syntax
