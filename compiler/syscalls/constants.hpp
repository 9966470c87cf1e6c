// The sets of named constants in constants.txt, such as the flags of open(2).
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "platform/arch/arch.hpp"

namespace spile::syscalls {

struct ConstantSet {
  // tapset/syscall/constants.stp has the same numbers.
  enum class Style : std::uint8_t { flags = 1, choice_or_hex, choice_or_decimal };
  std::uint32_t id = 0;  // its position, times 4, plus its style
  Style style = Style::flags;
  std::string_view members;
};

std::optional<ConstantSet> find_constant_set(const Arch& arch, std::string_view name);

// For a `function` named __show_SET, a library file that defines it and stores the set's names at the start.
// The sets `calls_64` and `calls_32` name the system calls, and give "" for any other number.
std::optional<std::string> constant_set_library(const Arch& arch, std::string_view function);

}  // namespace spile::syscalls
