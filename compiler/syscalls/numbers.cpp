#include "compiler/syscalls/numbers.hpp"

#include "compiler/syscalls/arch.hpp"
#include "compiler/syscalls/text.hpp"

namespace spile::syscalls {

const NumberTable& numbers(const Arch& arch, bool is_32_bit) {
  static std::map<std::pair<const Arch*, bool>, NumberTable> tables;
  const auto [entry, is_new] = tables.try_emplace({&arch, is_32_bit});
  if (!is_new) return entry->second;
  for (const std::string_view row : rows_of(tables_of(arch).numbers)) {
    const std::vector<std::string_view> words = split(row);
    const auto [number, sources] = cut(words[is_32_bit ? 2 : 1], '(');
    if (number != "-") entry->second[words[0]] = {static_cast<std::int32_t>(to_number(number)), sources};
  }
  return entry->second;
}

}  // namespace spile::syscalls
