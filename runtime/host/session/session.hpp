// One run of a script, from its begin probes to its end probes.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "platform/bundle/bundle.hpp"
#include "platform/system/cgroups.hpp"
#include "runtime/host/files/output_files.hpp"

namespace spile::host {

class Fleet;

struct SessionOptions {
  bool verbose = false;
  bool shows_warnings = true;
  std::optional<std::string> command;
  int target_pid = 0;
  int namespaces_pid = 0;  // whose namespaces ns_pid() and its kin use; 0 for staprun's
  std::string color = "auto";
  std::string output_path;  // empty for standard output
  Rotation rotation;
  std::function<void()> on_live;  // called once the begin probes have run and events are seen
  std::optional<std::chrono::nanoseconds> time_limit;
  std::size_t ring_bytes = 0;                                    // 0 for the default
  std::vector<std::pair<std::string, std::string>> assignments;  // to globals
  bool json = false;
  std::string host_name;  // for --json; empty for this machine's own
  std::optional<Cgroup> cgroup;
  std::optional<std::chrono::seconds> monitor_interval;

  // With --merge, a host has the first, which is an eventfd that counts the requests for its totals. The
  // machine that reports has the second.
  int totals_requests = -1;
  Fleet* fleet = nullptr;

  [[nodiscard]] bool sends_totals() const { return totals_requests >= 0; }
  // Whether a program reads standard output, which other text would confuse.
  [[nodiscard]] bool owns_standard_output() const { return sends_totals() || (json && output_path.empty()); }
};

// Gives the exit status: 1 after an error in the script, its output or the command of -c, and otherwise 0.
// Throws std::runtime_error when the system fails it.
int run_session(const abi::Bundle& bundle, const SessionOptions& options);

}  // namespace spile::host
