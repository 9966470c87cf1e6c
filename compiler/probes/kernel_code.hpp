// Sites in the code of the kernel and its modules.
#pragma once

#include <string>
#include <vector>

#include "compiler/probes/family.hpp"

namespace spile::probes {

// The kernel, or the modules that the request's `module(...)` names.
std::vector<debuginfo::Binary*> find_kernel_binaries(const Request& request);

// The entries or returns of the functions with matching symbols, found without DWARF. They have no scope.
std::vector<Match> match_symbols(const Request& request, debuginfo::Binary& binary,
                                 const std::string& pattern, bool on_return);

}  // namespace spile::probes
