// Runs beside the scripts on other hosts: brings their output here, and takes signals there.
#pragma once

#include <list>

#include "runtime/host/files/output_files.hpp"
#include "tools/stap/link.hpp"

namespace spile::remote {

// Returns when every script has ended. Gives 0 if all went well, and otherwise 1.
int relay(std::list<Link>& links, host::OutputFiles& output, bool is_json);

}  // namespace spile::remote
