// Paths on the machine that will run the script, and where its files are on this one.
#pragma once

#include <string>
#include <vector>

#include "compiler/probes/resolver.hpp"

namespace spile::probes {

// Follows links as that machine would. A file that the sysroot lacks is taken from this machine: staprun
// compares build ids before it attaches.
std::string in_sysroot(const Options& options, const std::string& path);
std::string on_target(const Options& options, const std::string& path);

// The parts of a variable such as PATH, which --sysenv may replace.
std::vector<std::string> folders_in(const Options& options, const char* variable);

}  // namespace spile::probes
