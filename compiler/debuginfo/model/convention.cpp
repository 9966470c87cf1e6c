#include "compiler/debuginfo/model/convention.hpp"

#include <algorithm>

namespace spile::debuginfo {

std::uint64_t alignment_of(const CType& declared) {
  const CType& type = declared.stripped();
  if (type.kind == CType::Kind::array) return alignment_of(*type.target);
  if (!type.is_record()) return type.size();
  std::uint64_t alignment = 1;
  for (const Member& member : type.body().members)
    alignment = std::max(alignment, alignment_of(*member.type));
  return alignment;
}

}  // namespace spile::debuginfo
