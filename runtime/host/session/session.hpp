// One run of a script, from its begin probes to its end probes.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "platform/bundle/bundle.hpp"
#include "runtime/host/files/output_files.hpp"

namespace spile::host {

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
};

// Gives the exit status: 1 after an error in the script, its output or the command of -c, and otherwise 0.
// Throws std::runtime_error when the system fails it.
int run_session(const abi::Bundle& bundle, const SessionOptions& options);

}  // namespace spile::host
