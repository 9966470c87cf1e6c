#include "compiler/syscalls/arch.hpp"

namespace spile::syscalls {

OwnTables tables_of(const Arch& arch) {
  if (arch.name == std::string_view("arm64")) {
    return {
#include "arm64/numbers.inc"
        ,
#include "arm64/constants.inc"
    };
  }
  return {
#include "x86_64/numbers.inc"
      ,
#include "x86_64/constants.inc"
  };
}

}  // namespace spile::syscalls
