// How a fuzzer reports a broken property.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <string>

namespace spile::fuzz {

inline void require(bool holds, const std::string& otherwise) {
  if (holds) return;
  std::fprintf(stderr, "%s\n", otherwise.c_str());
  std::abort();
}

}  // namespace spile::fuzz
