// What became of each handler's hits, and the report of it at a session's end.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/host/attach/attachments.hpp"
#include "runtime/host/session/console.hpp"

namespace spile::host {

struct HandlerTally {
  HandlerCounts kernel;
  std::uint64_t interpreted_runs = 0;
  std::uint64_t interpreted_faults = 0;
  std::uint64_t dropped_outputs = 0;  // of interpreted runs, while the reader was too far behind
  // Those that the kernel never brought to the handler. A count for several handlers is kept by the first.
  std::vector<MissedEvents> missed;
  std::uint64_t dropped_ticks = 0;
};

using Tally = std::vector<HandlerTally>;  // by handler

std::uint64_t total_faults(const Tally& tally);
std::uint64_t total_skipped(const Tally& tally);

// Warns of every skipped hit and lost output, by probe and cause, and of the totals.
void report_losses(const Tally& tally, Console& console);
// For -v: where each handler ran, and how often.
void report_runs(const abi::Bundle& bundle, std::string_view back_end, const Tally& tally, Console& console);

}  // namespace spile::host
