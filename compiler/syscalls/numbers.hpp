// The kernel's names and numbers of system calls.
#pragma once

#include <cstdint>
#include <map>
#include <string_view>

namespace spile::syscalls {

using NumberTable = std::map<std::string_view, std::int32_t>;

const NumberTable& numbers(bool is_32_bit);

}  // namespace spile::syscalls
