// The kernel's names and numbers of system calls.
//
// A row of a processor's numbers.txt has the kernel's name, its number for 64-bit programs, and its number
// for 32-bit ones. A `-` stands where a convention lacks the call. Each name also needs a row in calls.txt.
// If the processor passes the arguments in another way than that row says, SOURCEs in its form follow the
// number.
#pragma once

#include <cstdint>
#include <map>
#include <string_view>

#include "platform/arch/arch.hpp"

namespace spile::syscalls {

struct Numbered {
  std::int32_t number = 0;
  std::string_view sources;
};
using NumberTable = std::map<std::string_view, Numbered>;

const NumberTable& numbers(const Arch& arch, bool is_32_bit);

}  // namespace spile::syscalls
