// The compiler's passes, in order.
#pragma once

#include <optional>
#include <string>

#include "compiler/driver/options.hpp"
#include "platform/bundle/bundle.hpp"

namespace spile::driver {

// Thrown once the cause has been shown.
struct PassFailed {};

// Runs passes 1 to 4 for the kernel `release`, and gives the bundle if it is to be run.
std::optional<abi::Bundle> compile(const Options& options, const std::string& release);

// Prints the probe points, aliases or functions that the options ask for, and gives whether there were any.
bool list(const Options& options, const std::string& release);

}  // namespace spile::driver
