// Stands in for the handlers that only count. The kernel runs a program that counts each site's hits, and
// staprun makes the handler's additions for all of them at once.
//
// That needs no slot, lock or key at a hit. And a hit that the kernel skips is as good as one that ran, since
// the kernel counts it too. So these probes keep the cheapest attachments even where programs are preempted.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "runtime/host/bpf/assembler.hpp"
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
  // What goes before the site's real handler if that only counts the target's own hits, or else nothing. It
  // counts all of them but the first, for which the real handler makes the elements in their turn.
  [[nodiscard]] std::vector<bpf_insn> shortcut_for_target(std::uint32_t site, const LoadRequest& hook) const;
  // From start() to stop(), each run of this program that the kernel skips counts as a hit of the site.
  int count_skips(Descriptor program, std::uint32_t site);
  void start();
  void stop();

  // Makes the additions for the hits so far: to the globals of these banks, or to all once they have come
  // back from the kernel.
  void deliver(GlobalExchange& globals, std::optional<std::uint64_t> banks);

 private:
  struct Counter {
    spile_word hits;
    // A number from `sequence`, which gives new keys their order. For a shortcut, 1 after the first hit.
    spile_word first_hit;
  };
  static constexpr std::int32_t counter_size = sizeof(Counter);
  struct Skipping {
    Descriptor program;
    std::uint32_t site = 0;
    std::uint64_t seen = 0;
  };

  [[nodiscard]] Counter& counter(std::uint32_t site) const;
  [[nodiscard]] std::int32_t site_count() const { return static_cast<std::int32_t>(bundle_.sites.size()); }
  void find_counter(Assembler& code, const LoadRequest& hook) const;
  void only_if_enabled(Assembler& code, const std::function<void()>& body) const;
  void add_skips();
  void put_aside(const std::vector<Addition>& additions, std::uint64_t hits);
  void take_counts();

  const abi::Bundle& bundle_;
  int arena_map_;
  FixedAdditions fixed_;
  Descriptor map_;  // a Counter for each site, and then the word `sequence`
  std::optional<Mapping> memory_;
  std::vector<Skipping> skipping_;
  bool is_running_ = false;
  std::map<const Addition*, std::uint64_t> waiting_hits_;
  std::vector<const Addition*> waiting_order_;
};

}  // namespace spile::host
