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

// A variable of the environment, unless --sysenv replaces it.
std::string variable_on_target(const Options& options, const char* name);

}  // namespace spile::probes
