// Finds the sites whose handlers only count: whatever the event, each run adds the same to the same elements.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "platform/bundle/bundle.hpp"
#include "runtime/host/value.hpp"

namespace spile::host {

constexpr int thread_id_bits = 32;  // of the word that has the process's id in its upper half

struct Addition {
  ir::GlobalId global = 0;
  std::vector<Value> keys;
  std::uint64_t amount = 0;

  [[nodiscard]] bool has_keys() const { return !keys.empty(); }
};

struct FixedAdditions {
  // Only of probes in the kernel, and only where no other handler could tell if these additions came late.
  std::map<std::uint32_t, std::vector<Addition>> by_site;
  // The same for sites whose handlers only count the target's own hits, and may do anything with others'.
  std::map<std::uint32_t, std::vector<Addition>> in_target;
  std::int64_t target = 0;
  bool kernel_handlers_exit = false;  // so that staprun does not know just when the counting ends
};

// `target` is what target() gives.
FixedAdditions find_fixed_additions(const abi::Bundle& bundle, std::int64_t target);

}  // namespace spile::host
