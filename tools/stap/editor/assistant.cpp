#include "tools/stap/editor/assistant.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <regex>
#include <set>

#include "compiler/syntax/builtins.hpp"
#include "compiler/syntax/characters.hpp"
#include "platform/base/files.hpp"
#include "platform/base/text.hpp"

namespace spile::editor {
namespace {

using Kind = Choice::Kind;

// Listing every function of the kernel would take longer than anyone waits between two keys.
constexpr std::size_t shortest_function_prefix = 3;
constexpr std::string_view top_level_words = "probe function global private";
constexpr std::string_view body_words =
    "if else while for foreach in limit break continue next return delete try catch";
constexpr std::pair<const char*, const char*> printers[] = {
    {"print(value...)", "Prints the values, or a histogram."},
    {"println(value...)", "Prints the values, and ends the line."},
    {"printf(format, value...)",
     "Prints the values in a literal format, with %d %u %x %p %c %s and widths as in C."},
    {"printd(delimiter, value...)", "Prints the values with a literal delimiter between them."},
    {"printdln(delimiter, value...)", "Like printd, and ends the line."},
    {"sprint(value...)", "The text that print would print."},
    {"sprintf(format, value...)", "The text that printf would print."}};

std::size_t word_start(const std::string& text, std::size_t offset) {
  while (offset > 0 &&
         (syntax::is_name_character(text[offset - 1]) || text[offset - 1] == '$' || text[offset - 1] == '@'))
    --offset;
  return offset;
}

std::size_t word_end(const std::string& text, std::size_t offset) {
  if (offset < text.size() && (text[offset] == '$' || text[offset] == '@')) ++offset;
  while (offset < text.size() && syntax::is_name_character(text[offset])) ++offset;
  return offset;
}

// Keeps each choice once, if it starts with what was typed. Names for the tapset alone need their underscore
// typed.
Completion narrowed(const std::string& typed, std::vector<Choice> choices) {
  std::set<std::string> seen;
  std::erase_if(choices, [&](const Choice& each) {
    const bool is_internal =
        each.kind != Kind::member && (each.text.starts_with('_') || each.text.starts_with("@_"));
    return !each.text.starts_with(typed) || (is_internal && !contains(typed, "_")) ||
           !seen.insert(each.text).second;
  });
  return {typed.size(), std::move(choices)};
}

}  // namespace

Assistant::Assistant(Workbench& workbench) : workbench_(workbench) {
  const driver::LibraryFiles& files = workbench.files();
  for (const auto* paths : {&files.user.code, &files.user.macros, &files.tapset.code, &files.tapset.macros}) {
    for (const std::string& path : *paths) {
      for (Definition& each : definitions_in(read_file(path), path)) {
        const bool is_own_macro = each.kind == Definition::Kind::macro && !path.ends_with(".stpm");
        if (!each.is_private && !is_own_macro) library_.push_back(std::move(each));
      }
    }
  }
  for (const auto& [signature, documentation] : printers)
    library_.push_back({Definition::Kind::function, std::string(cut(signature, '(').first), signature,
                        documentation, false, "-"});
}

std::vector<Definition> Assistant::visible_from(const std::string& text) const {
  std::vector<Definition> all = definitions_in(text, "");
  all.insert(all.end(), library_.begin(), library_.end());
  return all;
}

Completion Assistant::complete_argument(const std::string& point) {
  const std::size_t quote = point.rfind('"');
  const std::string typed = point.substr(quote + 1);
  if (point.substr(0, quote).ends_with("function(") && typed.size() < shortest_function_prefix)
    return {.is_partial = true};
  std::vector<Choice> choices;
  for (const std::string& line : workbench_.points(point + "*\")")) {
    const std::size_t end = line.rfind('"'), start = line.rfind('"', end - 1) + 1;
    const auto [name, place] = cut(std::string_view(line).substr(start, end - start), '@');
    choices.push_back({Kind::probe, std::string(name), std::string(place)});
    // A tracepoint is listed with its subsystem, which need not be typed.
    if (!name.starts_with(typed)) choices.back().text = cut(name, ':').second;
  }
  Completion completion = narrowed(typed, std::move(choices));
  completion.is_partial = true;
  return completion;
}

Completion Assistant::complete_point(const std::string& text, const std::string& point) {
  if (std::ranges::count(point, '"') % 2 == 1) return complete_argument(point);
  const std::size_t start = word_start(point, point.size());
  static const std::regex string_argument(R"(\("[^"]*"\))"), number_argument(R"(\(\d+\))");
  const std::string before = std::regex_replace(
      std::regex_replace(point.substr(0, start), string_argument, "(string)"), number_argument, "(number)");
  std::vector<Choice> choices;
  const auto offer = [&](const std::string& whole, const std::string& documentation) {
    if (!whole.starts_with(before)) return;
    const auto [component, rest] = cut(std::string_view(whole).substr(before.size()), '.');
    choices.push_back({Kind::probe, std::string(cut(component, '(').first), before + std::string(component),
                       rest.empty() ? documentation : ""});
  };
  for (const Definition& each : visible_from(text))
    if (each.kind == Definition::Kind::alias) offer(each.name, each.documentation);
  if (before.ends_with("syscall.")) {
    for (const std::string& line : workbench_.points(point + '*')) offer(line, "");
  } else {
    // The patterns have NAME where any system call or security hook may stand.
    static const std::regex call(R"((syscall\.)\w+\.)");
    const bool is_call = std::regex_search(before, call);
    for (const std::string& type : probes::probe_types())
      offer(is_call ? replaced(type, "NAME", cut(cut(before, '.').second, '.').first) : type, "");
  }
  return narrowed(point.substr(start), std::move(choices));
}

Completion Assistant::complete_name(const std::string& text, const std::string& word,
                                    const Surroundings& around) {
  std::vector<Choice> choices;
  if (!around.points.empty() && !word.starts_with('@')) {
    for (const std::string& variable : workbench_.variables(around.points)) {
      const auto [name, type] = cut(variable, ':');
      choices.push_back({Kind::variable, std::string(name), std::string(type)});
    }
    for (const char* group : {"$$parms", "$$locals", "$$vars"})
      choices.push_back({Kind::variable, group, "string"});
  }
  for (const Definition& each : visible_from(text)) {
    if (each.kind == Definition::Kind::alias) continue;
    const Kind kind = each.kind == Definition::Kind::function ? Kind::function
                      : each.kind == Definition::Kind::macro  ? Kind::macro
                                                              : Kind::variable;
    choices.push_back({kind, each.name, each.signature, each.documentation});
  }
  for (const syntax::Builtin& builtin : syntax::builtins())
    choices.push_back({Kind::macro, std::string(builtin.name)});
  for (const std::string& name : around.names) choices.push_back({Kind::variable, name});
  for (const std::string_view keyword : split(body_words))
    choices.push_back({Kind::keyword, std::string(keyword)});
  return narrowed(word, std::move(choices));
}

Completion Assistant::complete(const std::string& text, std::size_t offset) {
  const Surroundings around = surroundings_of(text, offset);
  if (around.is_in_points) return complete_point(text, around.points);
  const std::size_t start = word_start(text, offset);
  const std::string word = text.substr(start, offset - start);
  std::vector<Choice> choices;
  if (!around.is_in_body) {
    for (const std::string_view keyword : split(top_level_words))
      choices.push_back({Kind::keyword, std::string(keyword)});
    return narrowed(word, std::move(choices));
  }
  constexpr std::size_t longest_access = 300;
  const std::string before =
      text.substr(start - std::min(start, longest_access), std::min(start, longest_access));
  if (!before.ends_with("->")) return complete_name(text, word, around);
  static const std::regex access(R"(((\$\w+|@?\w+\(([^()]|\([^()]*\))*\))(->\w+|\[[^\]]*\])*)->$)");
  if (std::smatch found; std::regex_search(before, found, access)) {
    for (std::string& member : workbench_.members(around.points.empty() ? "never" : around.points, found[1]))
      choices.push_back({Kind::member, std::move(member)});
  }
  return narrowed(word, std::move(choices));
}

std::optional<Definition> Assistant::definition(const std::string& text, std::size_t offset) const {
  std::size_t start = word_start(text, offset), end = word_end(text, start);
  const bool is_point = surroundings_of(text, end).is_in_points;
  while (is_point && start > 0 && text[start - 1] == '.') start = word_start(text, start - 1);
  while (is_point && end < text.size() && text[end] == '.') end = word_end(text, end + 1);
  const std::string name = text.substr(start, end - start);
  const bool is_call = text.compare(std::min(text.size(), text.find_first_not_of(" \t", end)), 1, "(") == 0;
  std::optional<Definition> best;
  for (Definition& each : visible_from(text)) {
    if (is_point != (each.kind == Definition::Kind::alias)) continue;
    if (each.name == name && (each.kind != Definition::Kind::function || is_call || text[end] == ':'))
      return std::move(each);
    if (is_point && name.starts_with(each.name + '.')) best = std::move(each);
  }
  return best;
}

std::string Assistant::explain(const std::string& text, std::size_t offset) {
  const auto as_code = [](std::string_view code) { return fmt::format("```systemtap\n{}\n```\n", code); };
  const std::size_t start = word_start(text, offset), end = word_end(text, start);
  const Surroundings around = surroundings_of(text, end);
  if (const std::optional<Definition> found = definition(text, offset))
    return as_code(found->signature) + found->documentation;
  if (!around.is_in_body || around.points.empty() || start == end) return "";
  for (const std::string& variable : workbench_.variables(around.points))
    if (variable.starts_with(text.substr(start, end - start) + ':')) return as_code(variable);
  return "";
}

}  // namespace spile::editor
