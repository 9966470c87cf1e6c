// Finds the files that processes have mapped, or are about to.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "platform/bundle/stacks.h"
#include "runtime/host/stacks/kernel_view.hpp"
#include "runtime/host/stacks/program_file.hpp"

namespace spile::host {

// The file of a handler's notice. If it cannot be found, the result has only a path.
std::unique_ptr<ProgramFile> open_noticed_file(KernelView& kernel, const spile_mapping_notice& notice);

// The map that a JIT compiler writes in the process's own /tmp, if there is one yet.
Descriptor open_perf_map(std::uint64_t pid, std::uint64_t own_pid);

}  // namespace spile::host
