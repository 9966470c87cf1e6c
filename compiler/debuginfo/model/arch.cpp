#include <map>

#include "compiler/debuginfo/model/arm64/convention.hpp"
#include "compiler/debuginfo/model/x86_64/convention.hpp"

namespace spile::debuginfo {

const Convention& convention_of(const Arch& arch) {
  static const std::map<const Arch*, const Convention*> by_arch{{&x86_64::arch, &x86_64::convention},
                                                                {&arm64::arch, &arm64::convention}};
  return *by_arch.at(&arch);
}

}  // namespace spile::debuginfo
