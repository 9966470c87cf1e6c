#include "compiler/syscalls/numbers.hpp"

#include "compiler/syscalls/text.hpp"

namespace spile::syscalls {
namespace {

constexpr std::string_view numbers_table =
#include "x86_64/numbers.inc"
    ;

NumberTable read_column(std::size_t column) {
  NumberTable found;
  for (const std::string_view row : rows_of(numbers_table)) {
    const std::vector<std::string_view> words = split(row);
    if (words[column] != "-") found.emplace(words[0], to_number(words[column]));
  }
  return found;
}

}  // namespace

const NumberTable& numbers(bool is_32_bit) {
  static const NumberTable native = read_column(1);
  static const NumberTable of_32_bits = read_column(2);
  return is_32_bit ? of_32_bits : native;
}

}  // namespace spile::syscalls
