// Kernel code in which a probe could crash or hang the machine.
#pragma once

#include <string_view>
#include <vector>

#include "compiler/debuginfo/binary.hpp"

namespace spile::probes {

class Blocklist {
 public:
  // Guru mode allows the functions that are only risky, but not code that is gone or that has no tracing.
  Blocklist(debuginfo::Binary& binary, bool guru);

  // Calls fail() if it is blocked. `symbol` is that of the real function around `address`, which may be 0.
  void check(std::string_view symbol, debuginfo::Address address) const;

 private:
  struct Range {
    debuginfo::Address start, end;
    const char* why;
  };
  debuginfo::Binary& binary_;
  bool guru_;
  std::vector<Range> ranges_;
};

}  // namespace spile::probes
