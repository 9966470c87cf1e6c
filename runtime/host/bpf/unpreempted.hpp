// Knows the places that mostly run in an interrupt, or with preemption off. A raw tracepoint or a trampoline
// loses none of those hits, and costs less, whereas a kprobe would miss the ones that interrupt another
// kprobe.
#pragma once

#include <string>

#include "platform/system/btf.hpp"

namespace spile::host {

bool fires_unpreempted(const std::string& tracepoint);
bool runs_unpreempted(const std::string& function, std::uint32_t btf_id, KernelTypes& types);
// Whether a function is of those that both tasks and interrupts call much.
bool also_runs_in_interrupts(const std::string& function, std::uint32_t btf_id, KernelTypes& types);

}  // namespace spile::host
