// Sites at the entry to and the return from system calls.
#pragma once

#include <vector>

#include "compiler/probes/family.hpp"

namespace spile::probes {

// Every system call of both conventions.
std::vector<Match> match_any_system_call(const Request& request);

}  // namespace spile::probes
