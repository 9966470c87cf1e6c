// Code that staprun puts around a handler's entry routine, for what only the running kernel can decide.
#pragma once

#include <linux/bpf.h>

#include <cstdint>
#include <vector>

#include "runtime/host/bpf/programs.hpp"

namespace spile::host {

// The BTF ids of bpf_local_irq_save() and bpf_local_irq_restore(), or 0 to leave interrupts on.
struct InterruptSwitches {
  std::uint32_t save = 0, restore = 0;
};

// Rewrites `entry` in place. Gives how far its own instructions have moved, which keep their order and
// distances.
std::size_t adapt_entry(std::vector<bpf_insn>& entry, const LoadRequest& request, InterruptSwitches switches);

}  // namespace spile::host
