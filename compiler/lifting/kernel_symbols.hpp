// What lifted C may ask about the kernel's image.
#pragma once

#include <string>
#include <string_view>

#include "compiler/lifting/code.hpp"

namespace spile::debuginfo {
class Kernel;
}

namespace spile::lifting {

class KernelSymbols {
 public:
  explicit KernelSymbols(debuginfo::Kernel& kernel) : kernel_(kernel) {}

  // The symbol need not be exported. One that is not the kernel's own is refused.
  Number address_of(Code& code, std::string_view name) const;
  [[nodiscard]] std::int64_t member_offset(const std::string& type, std::string_view member) const;

 private:
  debuginfo::Kernel& kernel_;
};

}  // namespace spile::lifting
