// When the timers that staprun keeps are due.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <random>
#include <set>
#include <utility>

#include "platform/bundle/bundle.hpp"

namespace spile::host {

using Clock = std::chrono::steady_clock;

// Ticks come in the order of their due times, ties in the order of the sites, however late staprun is.
class Timers {
 public:
  struct Tick {
    std::uint32_t site;
    std::uint64_t dropped;  // later ticks of it that were too overdue to be made up for
  };

  Timers(const abi::Bundle& bundle, Clock::time_point start);

  [[nodiscard]] Clock::time_point next_due() const;
  // The first tick, if it is due by `now`.
  std::optional<Tick> take(Clock::time_point now);

 private:
  void schedule(std::uint32_t site, Clock::time_point after);

  const abi::Bundle& bundle_;
  std::set<std::pair<Clock::time_point, std::uint32_t>> queue_;
  std::minstd_rand random_;
};

}  // namespace spile::host
