// What each process had mapped, kept after it has ended.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <unordered_map>
#include <vector>

#include "platform/bundle/stacks.h"

namespace spile::host {

class Mappings {
 public:
  // It replaces those of the process that it overlaps.
  void add(std::uint64_t process, const spile_mapping& mapping, bool is_target);
  [[nodiscard]] const spile_mapping* find(std::uint64_t process, std::uint64_t address) const;
  // The process that has the most of these addresses mapped: `likely` if none has more, or else the target.
  [[nodiscard]] std::uint64_t owner_of(std::span<const std::uint64_t> addresses, std::uint64_t likely) const;

 private:
  std::unordered_map<std::uint64_t, std::map<std::uint64_t, spile_mapping>> by_process_;  // then by end
  std::unordered_map<std::uint64_t, std::vector<std::uint64_t>> processes_by_region_;
  std::uint64_t target_ = 0;
};

}  // namespace spile::host
