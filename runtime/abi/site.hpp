// A place or event at which a handler runs, as plain data that each back end attaches from.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "runtime/abi/ir.hpp"

namespace spile::abi {

struct LifecycleEvent {
  enum class Kind : std::uint8_t { begin, end, error };
  Kind kind = Kind::begin;
  std::int64_t sequence = 0;  // lower runs first; ties run in the order of the sites
};

struct TimerEvent {
  std::int64_t interval_ns = 0;
  std::int64_t jitter_ns = 0;  // each interval varies by up to this much either way
};

using Event = std::variant<LifecycleEvent, TimerEvent>;

// What the kernel hands to a handler's BPF program. One is compiled for each form that its sites need.
enum class Form : std::uint8_t {
  triggered,   // nothing: staprun runs it with BPF_PROG_RUN
  registers,   // pt_regs: kprobes, uprobes and perf events
  trampoline,  // fentry, fexit and LSM: the six argument registers, Op::argument, and `ax` on return
  arguments,   // raw tracepoints
};

struct Site {
  std::uint32_t handler = 0;
  Event event;
  std::string point;     // pp()
  std::string name;      // pn()
  std::string function;  // ppfunc()
  std::string module;
  std::vector<std::int64_t> numbers;  // constants that differ between the sites of one handler
};

}  // namespace spile::abi
