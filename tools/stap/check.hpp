// stap --check: what a machine can trace, what it lacks, and the commands that would supply it.
#pragma once

#include <string>

namespace spile::driver {

// Prints the report, and gives whether scripts can probe the kernel. It only reads files. For a kernel that
// is not running here, it looks only at what compiling needs.
bool check_machine(const std::string& release, const std::string& sysroot);

}  // namespace spile::driver
