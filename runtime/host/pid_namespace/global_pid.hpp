// Process ids across pid namespaces.
#pragma once

#include <cstdint>

#include "runtime/host/kernel/kernel_side.hpp"

namespace spile::host {

// Translates a process id of staprun's namespace to that of the kernel's first one, which handlers see.
// Throws std::runtime_error if the namespaces differ and there is no such process.
std::int64_t global_pid(KernelSide& kernel, int pid);

}  // namespace spile::host
