// Finds the sites whose handlers only count: whatever the event, each run adds the same to the same elements.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "platform/bundle/bundle.hpp"
#include "runtime/host/value.hpp"

namespace spile::host {

struct Addition {
  ir::GlobalId global = 0;
  std::vector<Value> keys;
  std::uint64_t amount = 0;
};

struct FixedAdditions {
  // Only of probes in the kernel, and only where no other handler could tell if these additions came late.
  std::map<std::uint32_t, std::vector<Addition>> by_site;
  bool kernel_handlers_exit = false;  // so that staprun does not know just when the counting ends
};

// `target` is what target() gives.
FixedAdditions find_fixed_additions(const abi::Bundle& bundle, std::int64_t target);

}  // namespace spile::host
