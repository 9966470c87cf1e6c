// Script values as staprun holds them.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "platform/bundle/moments.h"

namespace spile::host {

using Value = std::variant<std::int64_t, std::string>;

struct Stats {
  std::int64_t count = 0, sum = 0, min = 0, max = 0;
  std::int64_t scaled_mean = 0,
               scaled_squares = 0;    // Welford's running terms, for the bundles of release 0.1.0
  std::vector<std::int64_t> buckets;  // empty, or one per bucket of the histogram
  spile_moments moments{};
};

using Cell = std::variant<std::int64_t, std::string, Stats>;

// An element of an array, or with no keys the content of a scalar.
struct Element {
  std::vector<Value> keys;
  Cell cell;
};

}  // namespace spile::host
