#include "compiler/syntax/macros.hpp"

#include <fmt/core.h>

#include <span>
#include <utility>

#include "compiler/syntax/builtins.hpp"

namespace spile::syntax {
namespace {

using Span = std::span<const Token>;

constexpr int max_expansion_depth = 200;
constexpr std::size_t max_expanded_tokens = 2'000'000;

struct Abandoned {
  source::Diagnostic diagnostic;
};

[[noreturn]] void fail(const char* id, source::Location at, std::string message,
                       std::vector<source::Note> notes = {}) {
  throw Abandoned{{source::Severity::parse_error, id, at, std::move(message), std::move(notes)}};
}

bool begins_definition(const Token& token) {
  return token.kind == Token::Kind::at_name && token.text == "@define";
}

// Reads from just after an `@define`. The tokens must reach to the end of the file.
Macro read_definition(const Token*& next) {
  const auto expect = [&](bool found, std::string_view wanted) -> const Token& {
    if (found) return *next++;
    fail("bad-macro-definition", next->location,
         fmt::format("expected {} in this '@define', but saw {}", wanted, describe(*next)));
  };
  const Token& name = expect(next->kind == Token::Kind::name, "the macro's name");
  Macro macro{.name = "@" + name.text, .location = name.location};
  if (macro.name == "@define") fail("bad-macro-definition", name.location, "'@define' cannot be redefined");
  if (next->is("(")) {
    do {
      ++next;
      macro.parameters.push_back("@" + expect(next->kind == Token::Kind::name, "a parameter's name").text);
    } while (next->is(","));
    expect(next->is(")"), "',' or ')'");
  }

  const Token& opener = expect(next->is("%("), "'%('");
  for (int depth = 1;; ++next) {
    if (next->kind == Token::Kind::end)
      fail("unclosed-macro", opener.location, "this macro has no closing '%)'");
    depth += next->is("%(") - next->is("%)");
    if (depth == 0) break;
    macro.body.push_back(*next);
  }
  ++next;
  return macro;
}

bool is_systemtaps_operator(const std::string& name) {
  const Builtin* builtin = find_builtin(name);
  return builtin != nullptr && !builtin->is_addition;
}

void define(MacroTable& table, Macro&& macro, source::Diagnostics& diagnostics) {
  const std::string name = macro.name;
  const source::Location location = macro.location;
  if (is_systemtaps_operator(name)) {
    diagnostics.warning("macro-hides-operator", location,
                        fmt::format("macro redefines built-in operator '{}'", name));
  }
  const auto [entry, added] = table.try_emplace(name, std::move(macro));
  if (added) return;
  diagnostics.parse_error("macro-redefined", location, fmt::format("macro '{}' is defined twice", name),
                          {{entry->second.location, "it was first defined here"}});
}

// The arguments of a call, where `tokens` begins with its '('. Drops what it reads from `tokens`.
std::optional<std::vector<Span>> read_arguments(Span& tokens) {
  if (tokens.empty() || !tokens[0].is("(")) return std::nullopt;
  std::vector<Span> arguments;
  std::size_t start = 1;
  int depth = 0;
  for (std::size_t at = 1; at < tokens.size(); ++at) {
    const Token& token = tokens[at];
    if (depth == 0 && (token.is(",") || token.is(")"))) {
      arguments.push_back(tokens.subspan(start, at - start));
      start = at + 1;
      if (token.is(",")) continue;
      tokens = tokens.subspan(start);
      return arguments;
    }
    if (token.is("(") || token.is("[") || token.is("{")) ++depth;
    if (token.is(")") || token.is("]") || token.is("}")) --depth;
  }
  return std::nullopt;
}

class Expander {
 public:
  Expander(MacroLibrary& library, source::Sources& sources, source::Diagnostics& diagnostics)
      : library_(library), sources_(sources), diagnostics_(diagnostics) {}

  Expanded run(const Tokens& tokens) {
    result_.tokens.reserve(tokens.size());
    budget_ = tokens.size() + max_expanded_tokens;
    expand(tokens, nullptr, 0);
    for (const auto& entry : macros_) result_.macro_names.push_back(entry.first);
    return std::move(result_);
  }

 private:
  // Arguments are expanded where they are used, with the parameters of the place where they were written.
  struct Call {
    const Macro& macro;
    std::vector<Span> arguments;
    const Call* caller;
    std::uint32_t view;
  };

  static source::Location locate(const Token& token, const Call* within) {
    return within ? source::Location{within->view, token.location.offset} : token.location;
  }

  void expand(Span tokens, const Call* within, int depth) {
    while (!tokens.empty()) {
      const Token& token = tokens[0];
      const source::Location location = locate(token, within);
      tokens = tokens.subspan(1);
      if (depth > max_expansion_depth || budget_-- == 0) {
        fail("endless-macro", sources_.outermost(location),
             "this macro calls itself, or expands to too much text");
      }
      if (begins_definition(token)) {
        if (depth > 0) fail("nested-macro-definition", location, "'@define' is not allowed inside a macro");
        const Token* next = tokens.data();
        define(macros_, read_definition(next), diagnostics_);
        tokens = tokens.subspan(next - tokens.data());
        continue;
      }
      const std::size_t first = result_.tokens.size();
      if (token.kind != Token::Kind::at_name || !substitute(token, tokens, within, depth)) {
        result_.tokens.push_back(token);
        result_.tokens.back().location = location;
      }
      if (first < result_.tokens.size()) result_.tokens[first].touches_previous = token.touches_previous;
    }
  }

  // Returns whether the name is that of a parameter or a macro.
  bool substitute(const Token& name, Span& rest, const Call* within, int depth) {
    for (std::size_t i = 0; within && i < within->arguments.size(); ++i) {
      if (within->macro.parameters[i] != name.text) continue;
      expand(within->arguments[i], within->caller, depth + 1);
      return true;
    }
    const Macro* macro = find(name.text);
    if (!macro) return false;

    const source::Location location = locate(name, within);
    const std::size_t wanted = macro->parameters.size();
    auto arguments = wanted == 0 ? std::vector<Span>{} : read_arguments(rest);
    if (!arguments || arguments->size() != wanted) {
      const std::string given = arguments ? fmt::format(", not {}", arguments->size()) : " in parentheses";
      result_.tokens.push_back(invalid_token(
          "macro-arguments", location,
          fmt::format("macro '{}' takes {} argument{}{}", name.text, wanted, wanted == 1 ? "" : "s", given)));
      return true;
    }
    const Call call{*macro, std::move(*arguments), within,
                    sources_.add_expansion(macro->location, {name.text, location})};
    expand(macro->body, &call, depth + 1);
    return true;
  }

  const Macro* find(const std::string& name) {
    if (const auto found = macros_.find(name); found != macros_.end()) return &found->second;
    return is_systemtaps_operator(name) ? nullptr : library_.find(name);
  }

  MacroLibrary& library_;
  source::Sources& sources_;
  source::Diagnostics& diagnostics_;
  MacroTable macros_;
  Expanded result_;
  std::size_t budget_ = 0;
};

}  // namespace

MacroLibrary::MacroLibrary(const std::vector<std::vector<std::string>>& paths, source::Sources& sources,
                           source::Diagnostics& diagnostics, Conditionals& conditionals, Arguments& arguments)
    : sources_(sources), diagnostics_(diagnostics), conditionals_(conditionals), arguments_(arguments) {
  for (const std::vector<std::string>& group : paths) groups_.push_back({.unread = group});
}

const Macro* MacroLibrary::find(const std::string& name) {
  for (Group& group : groups_) {
    if (const Macro* macro = find_in(group, name)) return macro;
  }
  return nullptr;
}

const Macro* MacroLibrary::find_in(Group& group, const std::string& name) {
  for (const std::string& path : std::exchange(group.unread, {}))
    group.unparsed.push_back(&sources_.load(path));
  if (!group.macros.contains(name)) {
    std::erase_if(group.unparsed, [&](const source::File* file) {
      const bool mentions_name = file->text.find(name.substr(1)) != std::string::npos;
      if (mentions_name) parse(*file, group.macros);
      return mentions_name;
    });
  }
  const auto found = group.macros.find(name);
  return found == group.macros.end() ? nullptr : &found->second;
}

// Here conditionals choose between whole definitions, so each definition passes through them as one token.
void MacroLibrary::parse(const source::File& file, MacroTable& macros) {
  const Tokens tokens = Lexer(file.text, file.start, arguments_).all();
  std::map<std::uint32_t, Macro> by_offset;
  Tokens outline;
  try {
    for (const Token* next = tokens.data(); next != tokens.data() + tokens.size();) {
      const Token& token = outline.emplace_back(*next++);
      if (begins_definition(token)) by_offset[token.location.offset] = read_definition(next);
    }
    for (const Token& token : conditionals_.select(std::move(outline)).value_or(Tokens{})) {
      if (token.kind == Token::Kind::end) break;
      if (!begins_definition(token)) {
        fail("not-a-macro", token.location,
             fmt::format("a .stpm file may only hold '@define', but this is {}", describe(token)));
      }
      define(macros, std::move(by_offset[token.location.offset]), diagnostics_);
    }
  } catch (Abandoned& abandoned) {
    diagnostics_.report(std::move(abandoned.diagnostic));
  }
}

std::optional<Expanded> expand_macros(const Tokens& tokens, MacroLibrary& library, source::Sources& sources,
                                      source::Diagnostics& diagnostics) {
  try {
    return Expander(library, sources, diagnostics).run(tokens);
  } catch (Abandoned& abandoned) {
    diagnostics.report(std::move(abandoned.diagnostic));
    return std::nullopt;
  }
}

}  // namespace spile::syntax
