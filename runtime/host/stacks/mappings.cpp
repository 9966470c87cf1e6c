#include "runtime/host/stacks/mappings.hpp"

#include <algorithm>
#include <tuple>

namespace spile::host {
namespace {

constexpr int region_shift = 24;
constexpr std::uint64_t most_regions = 256;     // of one mapping
constexpr std::ptrdiff_t most_candidates = 64;  // programs that are not PIE all share a region

}  // namespace

void Mappings::add(std::uint64_t process, const spile_mapping& mapping, bool is_target) {
  if (is_target) target_ = process;
  auto& own = by_process_[process];
  for (auto old = own.upper_bound(mapping.start); old != own.end() && old->second.start < mapping.end;)
    old = own.erase(old);
  own[mapping.end] = mapping;
  const std::uint64_t first = mapping.start >> region_shift;
  for (auto region = first; region <= (mapping.end - 1) >> region_shift && region < first + most_regions;
       ++region) {
    std::vector<std::uint64_t>& processes = processes_by_region_[region];
    if (processes.empty() || processes.back() != process) processes.push_back(process);
  }
}

const spile_mapping* Mappings::find(std::uint64_t process, std::uint64_t address) const {
  const auto own = by_process_.find(process);
  if (own == by_process_.end()) return nullptr;
  const auto mapping = own->second.upper_bound(address);
  return mapping != own->second.end() && mapping->second.start <= address ? &mapping->second : nullptr;
}

std::uint64_t Mappings::owner_of(std::span<const std::uint64_t> addresses, std::uint64_t likely) const {
  std::uint64_t best = 0;
  std::ptrdiff_t best_count = 0;
  const auto has_all = [&](std::uint64_t process) {
    const auto count = std::count_if(addresses.begin(), addresses.end(), [&](std::uint64_t address) {
      return find(process, address) != nullptr;
    });
    if (count > best_count) std::tie(best, best_count) = std::pair(process, count);
    return count == std::ssize(addresses);
  };
  if (has_all(likely) || has_all(target_)) return best;
  std::vector<std::uint64_t> tried;
  for (const std::uint64_t address : addresses) {
    const auto region = processes_by_region_.find(address >> region_shift);
    if (region == processes_by_region_.end() || std::count(tried.begin(), tried.end(), region->first) != 0)
      continue;
    tried.push_back(region->first);
    const auto latest = region->second.rbegin();
    if (std::any_of(latest, latest + std::min(std::ssize(region->second), most_candidates), has_all)) break;
  }
  return best;
}

}  // namespace spile::host
