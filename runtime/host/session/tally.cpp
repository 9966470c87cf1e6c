#include "runtime/host/session/tally.hpp"

#include <fmt/core.h>

#include <array>

namespace spile::host {
namespace {

struct Skips {
  std::uint64_t count;
  const char* cause;
};

std::array<Skips, 4> skips(const HandlerTally& handler) {
  return {{
      {handler.kernel.skipped_for_lock, "another handler kept the globals"},
      {handler.kernel.skipped_for_depth, "too many handlers were running on one CPU"},
      {handler.kernel.skipped_by_kernel, "a handler was already running on that CPU"},
      {handler.dropped_ticks, "staprun was more than a second behind"},
  }};
}

void report_missed(const MissedEvents& missed, Console& console) {
  std::string probes;
  for (const std::uint32_t handler : missed.handlers)
    probes += (probes.empty() ? "" : " or ") + console.describe(handler);
  const char* cause = "the kernel could not deliver the event";
  console.loss({"hits", missed.count, probes, cause},
               fmt::format("skipped {}{} hits of {}: {}", missed.may_be_unprobed ? "up to " : "",
                           missed.count, probes, cause));
}

}  // namespace

std::uint64_t total_faults(const Tally& tally) {
  std::uint64_t total = 0;
  for (const HandlerTally& handler : tally) total += handler.kernel.faults + handler.interpreted_faults;
  return total;
}

std::uint64_t total_skipped(const Tally& tally) {
  std::uint64_t total = 0;
  for (const HandlerTally& handler : tally) {
    for (const Skips& each : skips(handler)) total += each.count;
    for (const MissedEvents& missed : handler.missed) total += missed.count;
  }
  return total;
}

void report_losses(const Tally& tally, Console& console) {
  for (std::uint32_t handler = 0; handler < tally.size(); handler++) {
    const auto report = [&](const char* what, const char* verb, std::uint64_t count, const char* cause) {
      if (count == 0) return;
      const std::string probe = console.describe(handler);
      console.loss({what, count, probe, cause},
                   fmt::format("{} {} hits of {}: {}", verb, count, probe, cause));
    };
    for (const auto& [count, cause] : skips(tally[handler])) report("hits", "skipped", count, cause);
    for (const MissedEvents& missed : tally[handler].missed) report_missed(missed, console);
    report("output", "lost the output of", tally[handler].dropped_outputs, "its reader was too far behind");
    report("output", "lost the output of", tally[handler].kernel.lost_outputs,
           "the buffer was full (stap -s enlarges it)");
  }
  if (total_faults(tally) != 0 || total_skipped(tally) != 0)
    console.warning(
        fmt::format("Number of errors: {}, skipped probes: {}", total_faults(tally), total_skipped(tally)));
}

void report_runs(const abi::Bundle& bundle, std::string_view back_end, const Tally& tally, Console& console) {
  for (std::uint32_t handler = 0; handler < tally.size(); handler++) {
    const abi::Placement placement = bundle.handlers[handler].placement;
    std::string how = fmt::format("{}, attached", back_end);
    if (placement == abi::Placement::host)
      how = fmt::format("interpreted, runs: {}", tally[handler].interpreted_runs);
    if (placement == abi::Placement::triggered)
      how = fmt::format("{}, triggered, runs: {}", back_end, tally[handler].kernel.triggered_runs);
    console.note(fmt::format("{}: {}", console.describe(handler), how));
  }
}

}  // namespace spile::host
