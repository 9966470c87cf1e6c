// Where the files of a kernel are: installed on this machine, or in the cache that stap-kernel fills.
#pragma once

#include <string>
#include <vector>

namespace spile {

// The releases that have a boot image in either place, the newest first.
std::vector<std::string> kernel_releases();

// Finds a file or folder of that kernel by the path that it has once installed, such as /lib/modules/RELEASE.
// Gives `path` itself if it is in neither place.
std::string kernel_file(const std::string& release, const std::string& path);

// The root folder of the programs that a guest with this kernel runs in place of ours, or "" if there is
// none.
std::string guest_programs(const std::string& release);

}  // namespace spile
