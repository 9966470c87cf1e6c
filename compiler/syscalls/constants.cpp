#include "compiler/syscalls/constants.hpp"

#include <fmt/core.h>

#include <map>

#include "compiler/syscalls/arch.hpp"
#include "compiler/syscalls/numbers.hpp"
#include "compiler/syscalls/text.hpp"

namespace spile::syscalls {
namespace {

using Style = ConstantSet::Style;

constexpr std::string_view constants_table =
#include "constants.inc"
    ;

std::map<std::string_view, ConstantSet> index_sets(const Arch& arch) {
  std::map<std::string_view, ConstantSet> sets;
  const auto add = [&](std::string_view name, Style style, std::string_view members) {
    const auto id = static_cast<std::uint32_t>(sets.size() * 4) + static_cast<std::uint32_t>(style);
    sets[name] = {id, style, members};
  };
  add("calls_64", Style::choice_or_decimal, {});
  add("calls_32", Style::choice_or_decimal, {});
  std::vector<std::string_view> rows = rows_of(constants_table);
  for (const std::string_view row : rows_of(tables_of(arch).constants)) rows.push_back(row);
  for (const std::string_view row : rows) {
    const auto [heading, members] = cut(row, ' ');
    const auto [name, style] = cut(heading, ':');
    add(name,
        style == "flags" ? Style::flags
        : style == "hex" ? Style::choice_or_hex
                         : Style::choice_or_decimal,
        members);
  }
  return sets;
}

// Writes the statements that store one set in the arrays of tapset/syscall/constants.stp.
class Stores {
 public:
  explicit Stores(const ConstantSet& set) : set_(set) {}

  void add(std::string_view name, std::int64_t value, std::int64_t mask) {
    const bool is_flag = set_.style == Style::flags;
    const std::uint64_t key = std::uint64_t{set_.id} << 32 | (is_flag ? count_++ : std::uint32_t(value));
    code += fmt::format("  __constant_names[{:#x}] = \"{}\"\n", key, name);
    if (is_flag)
      code += fmt::format("  __flag_tests[{:#x}] = {:#x}\n", key, std::uint64_t(mask << 32 | value));
  }

  void add_members() {
    std::string_view prefix;
    std::int64_t value = set_.style == Style::flags ? 1 : 0;
    for (const std::string_view member : split(set_.members)) {
      if (member.ends_with('*')) {
        prefix = member.substr(0, member.size() - 1);
        continue;
      }
      const auto [name, given] = cut(member, '=');
      const auto [number, mask] = cut(given, '/');
      if (!given.empty()) value = to_number(number);
      add(fmt::format("{}{}", prefix, name), value, mask.empty() ? value : to_number(mask));
      value = set_.style == Style::flags && mask.empty() ? value * 2 : value + 1;
    }
  }

  std::string code;

 private:
  const ConstantSet& set_;
  std::uint32_t count_ = 0;
};

}  // namespace

std::optional<ConstantSet> find_constant_set(const Arch& arch, std::string_view name) {
  static std::map<const Arch*, std::map<std::string_view, ConstantSet>> by_arch;
  std::map<std::string_view, ConstantSet>& sets = by_arch[&arch];
  if (sets.empty()) sets = index_sets(arch);
  const auto found = sets.find(name);
  return found == sets.end() ? std::nullopt : std::optional(found->second);
}

std::optional<std::string> constant_set_library(const Arch& arch, std::string_view function) {
  constexpr std::string_view prefix = "__show_";
  if (!function.starts_with(prefix)) return std::nullopt;
  const std::string_view name = function.substr(prefix.size());
  const std::optional<ConstantSet> set = find_constant_set(arch, name);
  if (!set) return std::nullopt;

  Stores stores(*set);
  stores.add_members();
  if (set->members.empty()) {
    for (const auto& [call, known] : numbers(arch, name == "calls_32")) stores.add(call, known.number, 0);
  }
  const char* shower = set->members.empty()         ? "__name_or_nothing"
                       : set->style == Style::flags ? "__flag_names"
                                                    : "__choice_name";
  return fmt::format(
      "function {}:string(value:long) {{ return {}({}, value) }}\nprobe begin(-2000000) {{\n{}}}\n", function,
      shower, set->id, stores.code);
}

}  // namespace spile::syscalls
