// stap --remote: builds for each host's kernel, and runs on them all.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "compiler/driver/options.hpp"
#include "platform/bundle/bundle.hpp"

namespace spile::driver {

// Gives a bundle if it is to be run.
using Build = std::function<std::optional<abi::Bundle>(const Options&, const std::string& release)>;

// Calls `build` once for each distinct kernel. Returns the exit status.
int run_on_hosts(Options options, const Build& build);

}  // namespace spile::driver
