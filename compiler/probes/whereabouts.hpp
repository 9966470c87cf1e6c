// Where else a function is, for the error when a probe point does not find it.
#pragma once

#include <string>

#include "compiler/probes/family.hpp"

namespace spile::probes {

// A clause that names the library, the module or the successor, with the probe point to write. Empty if none
// is known. This is slow.
std::string whereabouts(const Request& request, debuginfo::Binary& searched, const std::string& function);

}  // namespace spile::probes
