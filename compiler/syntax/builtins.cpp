#include "compiler/syntax/builtins.hpp"

namespace spile::syntax {
namespace {

using Kind = ExpressionKind;

constexpr Builtin table[] = {
    {"@count", Kind::extract, "e", 1, false, Extractor::count},
    {"@sum", Kind::extract, "e", 1, false, Extractor::sum},
    {"@min", Kind::extract, "e", 1, false, Extractor::min},
    {"@max", Kind::extract, "e", 1, false, Extractor::max},
    {"@avg", Kind::extract, "e", 1, false, Extractor::average},
    {"@variance", Kind::extract, "en", 1, false, Extractor::variance},
    {"@percentile", Kind::extract, "eee", 2, false, Extractor::percentile, true},
    {"@hist_log", Kind::histogram, "e", 1},
    {"@hist_linear", Kind::histogram, "ennn", 4},
    {"@cast", Kind::cast, "ess", 2},
    {"@var", Kind::global_variable, "ss", 1},
    {"@defined", Kind::defined, "e", 1},
    {"@entry", Kind::entry, "e", 1},
    {"@probewrite", Kind::probe_write, "v", 1},
    {"@perf", Kind::perf_counter, "s", 1},
    {"@enum", Kind::enum_value, "ss", 1},
    {"@enumname", Kind::enum_name, "ess", 1},
    {"@const", Kind::constant, "s", 1, true},
    {"@kregister", Kind::kernel_register, "n", 1, true},
    {"@uregister", Kind::user_register, "n", 1},
    {"@kderef", Kind::kernel_deref, "ne", 2, true},
    {"@uderef", Kind::user_deref, "ne", 2},
};

Operator find_operator(std::string_view text, Operator first, Operator last) {
  for (auto code = static_cast<int>(first); code <= static_cast<int>(last); ++code) {
    if (spelling(static_cast<Operator>(code)) == text) return static_cast<Operator>(code);
  }
  return Operator::none;
}

}  // namespace

std::span<const Builtin> builtins() { return table; }

const Builtin* find_builtin(std::string_view name) {
  for (const Builtin& builtin : table) {
    if (builtin.name == name) return &builtin;
  }
  return nullptr;
}

Operator unary_operator(std::string_view spelling) {
  return find_operator(spelling, Operator::plus, Operator::bit_not);
}

Operator binary_operator(std::string_view spelling) {
  return find_operator(spelling, Operator::add, Operator::not_matches);
}

std::string_view spelling(Operator op) {
  // In the order of the enumeration.
  static constexpr std::string_view spellings[] = {
      "",  "+", "-", "!",  "~",  "+", "-",  "*", "/",  "%",  "<<", ">>", ">>>", "&",
      "|", "^", ".", "==", "!=", "<", "<=", ">", ">=", "&&", "||", "=~", "!~"};
  static_assert(std::size(spellings) == static_cast<std::size_t>(Operator::not_matches) + 1);
  return spellings[static_cast<std::size_t>(op)];
}

std::string_view spelling(Extractor extractor) {
  for (const Builtin& builtin : table) {
    if (builtin.kind == Kind::extract && builtin.extractor == extractor) return builtin.name;
  }
  return {};
}

std::optional<PrintStyle> print_style(std::string_view name) {
  if (name == "print_char") return PrintStyle{.character = true};
  const auto take = [&](std::string_view part) {
    const bool found = name.starts_with(part);
    if (found) name.remove_prefix(part.size());
    return found;
  };
  PrintStyle style;
  style.to_string = take("s");
  if (!take("print")) return std::nullopt;
  style.format = take("f");
  style.delimiter = !style.format && take("d");
  style.newline = !style.format && take("ln");
  return name.empty() ? std::optional(style) : std::nullopt;
}

}  // namespace spile::syntax
