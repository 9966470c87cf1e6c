// What an Op::stack instruction asks. Its subject is a StackQuery, and its detail a spile_stack_style with
// the SPILE_STACK_ flags of platform/bundle/stacks.h.
#pragma once

#include <algorithm>
#include <cstdint>

#include "platform/bundle/stacks.h"
#include "platform/ir/ir.hpp"

namespace spile::ir {

enum class StackQuery : std::uint8_t {
  // Finds the frames, once in a run. User: (pc, sp, fp), or zeros for the task's own registers.
  // Kernel: (what to subtract from the first address, whether to drop the frames of tracing itself,
  // a caller that is not on the stack yet or 0).
  unwind = 0,
  frames = 1,        // (most) -> the text of the frames that were found; all of them if `most` is negative.
                     // With SPILE_STACK_MIXED: (whether to leave out the native ones)
  frame = 2,         // (index) -> one of their addresses, or 0
  name = 3,          // (address) -> text
  names = 4,         // (addresses, as text) -> text
  user_address = 5,  // () -> where the task left user space, or 0
  locate = 6,        // (address) -> whether a file is mapped there; staprun then remembers that mapping
  site_is = 7,  // () -> whether the site's kind is among the SiteKind bits of `detail`. A pass replaces it.
  // Those that follow this one come after it, if it has given their kind of runtime.
  find_runtime = 8,    // () -> the current process's spile_runtime_kind
  python_frame = 9,    // () -> the address of the thread's innermost Python frame, or 0
  unwind_python = 10,  // finds the frames from that one outwards
  unwind_java = 11,
  goroutine = 12,  // () -> its id, or 0
};

// Each site is of one kind.
enum SiteKind : std::uint16_t {
  lifecycle_site = 1U << 0,
  timer_site = 1U << 1,
  file_site = 1U << 2,
  kprobe_site = 1U << 3,
  kretprobe_site = 1U << 4,
  uprobe_site = 1U << 5,
  uretprobe_site = 1U << 6,
  tracepoint_site = 1U << 7,
  system_call_site = 1U << 8,
  system_call_return_site = 1U << 9,
  profile_site = 1U << 10,  // timer.profile
  counter_site = 1U << 11,  // any other perf event
  watch_site = 1U << 12,
  packet_site = 1U << 13,
  return_instruction_site = 1U << 14,  // a return probe in a program, just before the return
  kernel_entry_site = 1U << 15,        // a kprobe on a function's first instruction
};

inline constexpr int sites_with_user_registers =
    uprobe_site | uretprobe_site | return_instruction_site | system_call_site | system_call_return_site;
inline constexpr int sites_with_registers = sites_with_user_registers | kprobe_site | kernel_entry_site |
                                            kretprobe_site | profile_site | counter_site | watch_site |
                                            packet_site;

struct Signature {
  std::vector<Type> parameters;
  Type result = Type::nothing;
};

inline Signature signature_of(StackQuery query) {
  switch (query) {
    case StackQuery::unwind: return {{Type::integer, Type::integer, Type::integer}, Type::nothing};
    case StackQuery::frames:
    case StackQuery::name: return {{Type::integer}, Type::string};
    case StackQuery::names: return {{Type::string}, Type::string};
    case StackQuery::frame:
    case StackQuery::locate: return {{Type::integer}, Type::integer};
    case StackQuery::user_address:
    case StackQuery::find_runtime:
    case StackQuery::python_frame:
    case StackQuery::goroutine:
    case StackQuery::site_is: return {{}, Type::integer};
    case StackQuery::unwind_python:
    case StackQuery::unwind_java: break;
  }
  return {};
}

inline bool asks(const Instruction& instruction, StackQuery query) {
  return instruction.op == Op::stack && instruction.subject == static_cast<std::uint32_t>(query);
}

inline bool asks_of_language(const Instruction& instruction) {
  return instruction.op == Op::stack && (instruction.detail & SPILE_STACK_MIXED) != 0 &&
         !asks(instruction, StackQuery::site_is);
}

inline bool unwinds_kernel(const Instruction& instruction) {
  return asks(instruction, StackQuery::unwind) && (instruction.detail & SPILE_STACK_USER) == 0;
}

// The length at which a string that holds a stack is cut. Such a string's bound is above MAXSTRINGLEN.
inline std::uint32_t longest_stack(const Limits& limits) {
  constexpr std::uint32_t bytes_per_frame = 256;
  return limits.max_string_length + std::max(limits.max_backtrace, 16U) * bytes_per_frame;
}

}  // namespace spile::ir
