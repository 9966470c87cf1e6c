// Probe events defined through tracefs. They can do what those of perf_event_open(2) alone cannot: hold many
// sites, wait for a module, keep many returns pending, and pass to a child process. But their definitions
// outlive their maker, so a clean-up process removes them even after `kill -9`.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <unordered_set>
#include <vector>

#include "platform/base/descriptor.hpp"

namespace spile::host {

class TraceEvents {
 public:
  enum class Space : std::uint8_t { kernel, user };

  TraceEvents() = default;
  ~TraceEvents() { remove(); }

  bool available();
  std::string new_event();
  // Adds a site to an event. `kind` is "p" or "r", and `place` as the kernel's trace/kprobetrace.rst and
  // uprobetracer.rst have it. Throws std::system_error.
  void add(Space space, const std::string& event, const std::string& kind, const std::string& place);
  // The `config` that perf_event_open(2) knows an event by: one of ours, or else one of that group.
  std::uint64_t id(const std::string& event, const std::string& group = {});

  // For each kernel event, the hits that each site missed, in the order in which they were added.
  std::map<std::string, std::vector<std::uint64_t>> missed();
  // The addresses of ftrace's calls; none before Linux 6.5.
  std::unordered_set<std::uint64_t> traceable_addresses();

  // For after the events are closed.
  void remove();
  // Removes the events of a staprun that was killed together with its own clean-up process.
  void remove_leftovers();

 private:
  Descriptor root_;
  Descriptor keeps_cleaner_waiting_;
  std::string group_;
  std::size_t events_ = 0, sites_ = 0;
};

}  // namespace spile::host
