// A place or event at which a handler runs, as plain data that each back end attaches from.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "platform/ir/ir.hpp"

namespace spile::abi {

struct LifecycleEvent {
  enum class Kind : std::uint8_t { begin = 0, end = 1, error = 2 };
  Kind kind = Kind::begin;
  std::int64_t sequence = 0;  // lower runs first; ties run in the order of the sites
};

struct TimerEvent {
  std::int64_t interval_ns = 0;
  std::int64_t jitter_ns = 0;  // each interval varies by up to this much either way
};

// The process with this id, or else those that run this program, or else the target.
struct ProcessChoice {
  std::int64_t pid = 0;
  std::string path;
};

// An instruction of the kernel or of a module, or the return from the function that starts there.
struct KernelCodeEvent {
  ir::Address address;  // absolute when it has no base
  std::string module_build_id;
  std::string symbol;  // with `symbol_offset`, the same place by name
  std::uint64_t symbol_offset = 0;
  bool at_entry = false;  // no instruction of the function has changed a register yet
  bool on_return = false;
  std::uint32_t max_active = 0;  // returns that may be pending at once; 0 for the default
  // If not 0, a probe this many bytes on sees the same calls, and spares the kernel a slow update of ftrace.
  std::uint8_t past_ftrace = 0;

  // Not 0 when BTF describes this very function, with each argument in one integer register.
  std::uint32_t btf_id = 0;
  std::uint8_t argument_count = 0;
  bool returns_value = false;

  // At start-up, staprun interrupts these processes for an instant, which takes each through this place.
  std::vector<ProcessChoice> interrupted;
};

struct TracepointEvent {
  std::string module;  // "kernel" or a module's name
  std::string name;
};

// One system call of one calling convention. Site::numbers[0] is 1 when it is that of 32-bit programs.
struct SystemCallEvent {
  static constexpr std::int32_t any = -1;
  std::string name;
  std::int32_t number = any;
  bool is_32_bit = false;
  bool on_return = false;
};

// An instruction of a program or library, or the return from the function that starts there.
struct UserCodeEvent {
  std::string path;
  std::string build_id;         // in hex; empty when the file has none
  std::uint64_t offset = 0;     // in the file
  std::uint64_t semaphore = 0;  // file offset of a marker's counter of listeners, or 0
  bool on_return = false;
  // 0: the target and its descendants, or every process when there is no target.
  std::int64_t pid = 0;
  // As `pid`: every process, since the kernel would not follow the target that far. The handler chooses.
  static constexpr std::int64_t unfollowed = -1;

  Since<2> version_2;
  // It is a return probe that lies on a return instruction, so `on_return` is not set.
  bool before_return = false;
  // For a return, how many tail calls lead from the probed function to the one that holds this place.
  std::uint8_t tail_calls = 0;
};

// A sampled counter, in the terms of perf_event_open(2).
struct PerfEvent {
  std::uint32_t type = 0;
  std::uint64_t config = 0;
  std::uint64_t period = 0;  // events between samples, or samples each second
  bool period_is_frequency = false;
  bool follows_target = false;  // only the target and its descendants, when there is a target
  std::string counter;          // if it has this name, it takes no samples, and Op::read_counter reads it
  std::uint32_t counter_number = 0;
};

// A hardware breakpoint on data.
struct WatchEvent {
  ir::Address address;  // in user space only its offset counts
  std::uint8_t length = 1;
  bool on_read = false;  // as well as on a write
  bool in_user_space = false;
  std::int64_t pid = 0;  // in user space; 0 for the target
};

// Someone reads or writes a file that the script offers. The text passes in the per-hit string global
// named `value_global`.
struct FileEvent {
  static constexpr const char* value_global = "__hit_file_value";
  static constexpr const char* standard_input = "__stdin";  // as `path`: each byte of it is one write
  std::string path;
  bool on_write = false;
  std::uint32_t umask = 0;
};

// A packet at a netfilter hook, in the terms of linux/netfilter.h. The handler starts as nft_do_chain
// does: argument 0 points to the addresses of the sk_buff and the nf_hook_state. In a module, the result
// register is the verdict.
struct PacketEvent {
  std::uint8_t family = 0;
  std::uint32_t hook = 0;
  std::int32_t priority = 0;
  bool takes_chain = false;  // the kernel's nftables can put a chain there, which BPF needs
};

// Bundles store the index, so a new kind goes last.
using Event = std::variant<LifecycleEvent, TimerEvent, KernelCodeEvent, TracepointEvent, SystemCallEvent,
                           UserCodeEvent, PerfEvent, WatchEvent, FileEvent, PacketEvent>;

template <typename Kind, typename... Kinds>
concept OneOf = (std::is_same_v<Kind, Kinds> || ...);

// Calls the one of `cases` that takes this kind of event. A kind that none of them takes fails to compile.
template <typename... Cases>
auto match(const Event& event, Cases... cases) {
  struct Overloads : Cases... {
    using Cases::operator()...;
  };
  return std::visit(Overloads{cases...}, event);
}

// What the kernel hands to a handler's BPF program. One is compiled for each form that its sites need.
enum class Form : std::uint8_t {
  triggered = 0,   // nothing: staprun runs it with BPF_PROG_RUN
  registers = 1,   // pt_regs: kprobes, uprobes and perf events
  trampoline = 2,  // fentry and fexit: the six argument registers, Op::argument, and the result on return
  arguments = 3,   // raw tracepoints
  // A BTF-typed context whose word 0 points to the caller's pt_regs: fentry and fexit on a system call's
  // wrapper, sys_enter and sys_exit. Registers are the caller's, except that the result is word 1.
  system_call = 4,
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
