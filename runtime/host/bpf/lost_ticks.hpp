// Counts the ticks of timers that the kernel drops without a word: those that interrupt a kprobe's BPF
// program or a trace event's. It does so from the tracepoint that every timer passes, which the kernel never
// drops for that.
#pragma once

#include <cstdint>
#include <map>

#include "platform/base/descriptor.hpp"
#include "runtime/host/attach/running_kernel.hpp"

namespace spile::host {

class Assembler;

// At the start of a program of that tracepoint: leaves unless a tick is about to be dropped, and otherwise
// puts the id of the program that it was for in `result`.
void find_program_of_dropped_tick(Assembler& code, KernelTypes& types);

class LostTicks {
 public:
  // `programs` gives the handler of each program that a clock's perf event runs. Throws std::runtime_error if
  // this kernel will not show what is needed.
  LostTicks(const std::map<int, std::uint32_t>& programs, KernelTypes& types);

  [[nodiscard]] std::map<std::uint32_t, std::uint64_t> by_handler() const;

 private:
  std::map<std::uint64_t, std::uint32_t> handlers_;  // by the id of their program
  Descriptor counts_, link_;
};

}  // namespace spile::host
