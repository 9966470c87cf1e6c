// Runs a script's handlers in the kernel module that its bundle holds.
#pragma once

#include <memory>

#include "platform/bundle/bundle.hpp"
#include "runtime/host/kernel/back_end.hpp"

namespace spile::host {

// The module is loaded when its memory is first asked for.
std::unique_ptr<BackEnd> make_module_back_end(const abi::Bundle& bundle);

}  // namespace spile::host
