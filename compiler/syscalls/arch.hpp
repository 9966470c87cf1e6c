// The tables that each processor has for itself.
#pragma once

#include <string_view>

#include "platform/arch/arch.hpp"

namespace spile::syscalls {

struct OwnTables {
  std::string_view numbers, constants;
};

OwnTables tables_of(const Arch& arch);

}  // namespace spile::syscalls
