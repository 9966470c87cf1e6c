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
  // Kernel: (what to subtract from the first address, whether to drop the frames of tracing itself, 0).
  unwind,
  frames,        // (most) -> the text of the frames that were found; all of them if `most` is negative
  frame,         // (index) -> one of their addresses, or 0
  name,          // (address) -> text
  names,         // (addresses, as text) -> text
  user_address,  // () -> where the task left user space, or 0
  locate,        // (address) -> whether a file is mapped there; staprun then remembers that mapping
  site_is,       // () -> whether the site's kind is among the SiteKind bits of `detail`. A pass replaces it.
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
};

constexpr std::uint32_t argument_count(StackQuery query) {
  return query == StackQuery::unwind                                         ? 3
         : query == StackQuery::site_is || query == StackQuery::user_address ? 0
                                                                             : 1;
}

inline bool asks(const Instruction& instruction, StackQuery query) {
  return instruction.op == Op::stack && instruction.subject == static_cast<std::uint32_t>(query);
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
