// The servers of DEBUGINFOD_URLS. A static program has its own definition, in packaging/static.
#pragma once

#include <string>

namespace spile {

// The path of a copy of the debug file with this build id, or nothing.
std::string download_debug_file(const std::string& build_id);

}  // namespace spile
