// Pass 5: hands a bundle to staprun.
#pragma once

#include <string>
#include <vector>

#include "compiler/driver/options.hpp"
#include "platform/bundle/bundle.hpp"

namespace spile::driver {

std::vector<std::string> staprun_arguments(const Options& options, const std::string& bundle_path);

// Replaces this process, so that signals and the exit status need no relay and the compiler's memory is
// freed. Throws std::runtime_error if it cannot.
[[noreturn]] void run_here(const abi::Bundle& bundle, const Options& options);

// Returns the exit status.
int run_in_guest(const abi::Bundle& bundle, const Options& options, const std::string& release);

}  // namespace spile::driver
