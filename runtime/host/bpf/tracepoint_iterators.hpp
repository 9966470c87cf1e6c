// Runs a tracepoint's handler where it cannot be preempted: at a kprobe on the function that calls its
// probes.
#pragma once

#include "runtime/host/bpf/connector.hpp"

namespace spile::host {

// Attaches the sites that gain from this, and gives those that are left.
std::vector<SiteId> attach_tracepoint_iterators(Connector& connector, std::vector<SiteId> sites);

}  // namespace spile::host
