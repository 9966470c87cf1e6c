// Asks the running kernel what its BPF can do. Its version does not tell, as distributions backport much.
#pragma once

#include <string>

namespace spile::host {

// One sentence that names what Spile needs and the kernel lacks. Empty if it lacks nothing, or will not say.
std::string missing_bpf_features();

}  // namespace spile::host
