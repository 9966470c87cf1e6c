// Raises the semaphores of markers where the kernel would raise the wrong copy.
#pragma once

#include "runtime/host/bpf/connector.hpp"

namespace spile::host {

// Warns of each site for which that cannot be done.
void raise_misplaced_semaphores(Connector& connector, const Sites<abi::UserCodeEvent>& sites);

}  // namespace spile::host
