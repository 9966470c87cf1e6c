// Stands in for the handlers that only count. The kernel runs a program that counts each site's hits, and
// staprun makes the handler's additions for all of them at once.
//
// That needs no slot, lock or key at a hit. And a hit that the kernel skips is as good as one that ran, since
// the kernel counts it too. So these probes keep the cheapest attachments even where programs are preempted.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "runtime/host/bpf/fixed_additions.hpp"
#include "runtime/host/bpf/programs.hpp"
#include "runtime/host/kernel/kernel_side.hpp"

namespace spile::host {

class HitCounters {
 public:
  HitCounters(const abi::Bundle& bundle, int arena_map, FixedAdditions fixed);

  [[nodiscard]] bool covers(std::uint32_t site) const { return fixed_.by_site.contains(site); }
  [[nodiscard]] bool makes_up_for_skips(std::uint32_t site) const {
    return covers(site) && !fixed_.kernel_handlers_exit;
  }

  // The program for a site that is covered, and for the others that `hook` can name.
  Descriptor load(std::uint32_t site, const LoadRequest& hook);
  // From start() to stop(), each run of this program that the kernel skips counts as a hit of the site.
  int count_skips(Descriptor program, std::uint32_t site);
  void start();
  void stop();

  // Makes the additions for the hits so far. What has no banks waits for the last time, when it has come
  // back from the kernel.
  void deliver(GlobalExchange& globals, bool is_last);

 private:
  struct Counter {
    spile_word hits, first_hit;  // that is a number from `sequence`, which gives new keys their order
  };
  struct Skipping {
    Descriptor program;
    std::uint32_t site = 0;
    std::uint64_t seen = 0;
  };

  [[nodiscard]] Counter& counter(std::uint32_t site) const;
  void add_skips();
  void add(GlobalExchange& globals, std::uint32_t site, std::uint64_t hits, bool banked) const;

  const abi::Bundle& bundle_;
  int arena_map_;
  FixedAdditions fixed_;
  Descriptor map_;  // a Counter for each site, and then the word `sequence`
  std::optional<Mapping> memory_;
  std::vector<Skipping> skipping_;
  bool is_running_ = false;
  std::map<std::uint32_t, std::uint64_t> waiting_hits_;
  std::vector<std::uint32_t> waiting_order_;
};

}  // namespace spile::host
