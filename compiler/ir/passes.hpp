// The passes that turn lowered IR into what the executors run.
#pragma once

#include <chrono>
#include <functional>
#include <string_view>

#include "platform/bundle/bundle.hpp"

namespace spile::ir {

struct PassOptions {
  bool force_kernel = false;  // run even begin, end, error and timer handlers as BPF programs
  bool for_module = false;    // the kernel's half will be a module, not BPF
  bool timing = false;        // report each probe's hits and their times
  bool merges = false;        // plan for --merge; a script that cannot be merged throws std::runtime_error
  std::function<void(std::string_view name)> after_pass;
  // It is asked only if it matters, since the answer takes the kernel's BTF.
  std::function<bool()> bpf_can_stop_interrupts = [] { return true; };
};

// For --monitor, before the passes: adds timers that send these globals, and the hits and times of each
// probe.
void add_monitoring(abi::Bundle& bundle, std::vector<GlobalId> globals, std::chrono::nanoseconds interval);

// Simplifies the code, and fills in every field that is marked "set by a pass".
void run_passes(abi::Bundle& bundle, const PassOptions& options);

// Whether staprun needs the kernel's help, and so the bundle needs BPF code. Valid after the passes.
bool needs_kernel(const abi::Bundle& bundle);

// The program as text, for -p3.
std::string to_text(const abi::Bundle& bundle);

}  // namespace spile::ir
