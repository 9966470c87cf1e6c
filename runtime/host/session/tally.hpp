// What became of each handler's hits, and the report of it at a session's end.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/host/session/console.hpp"

namespace spile::host {

struct HandlerTally {
  HandlerCounts kernel;
  std::uint64_t interpreted_runs = 0;
  std::uint64_t interpreted_faults = 0;
  std::uint64_t missed_events = 0;  // the kernel never brought them to the handler
  std::uint64_t dropped_ticks = 0;
};

using Tally = std::vector<HandlerTally>;  // by handler

std::uint64_t total_faults(const Tally& tally);
std::uint64_t total_skipped(const Tally& tally);

// Warns of every skipped hit and lost output, by probe and cause, and of the totals.
void report_losses(const Tally& tally, Console& console);
// For -v: where each handler ran, and how often.
void report_runs(const abi::Bundle& bundle, const Tally& tally, Console& console);

}  // namespace spile::host
