// Loads and removes a script's kernel module.
#pragma once

#include <memory>

#include "platform/bundle/bundle.hpp"
#include "runtime/host/module/module_channel.hpp"

namespace spile::host {

// The module is removed when the result goes, or when this process dies. Throws std::runtime_error with the
// cause and the remedy.
std::shared_ptr<ModuleChannel> load_module(const abi::Bundle& bundle);

// Throws what load_module() would for a lack of privilege.
void require_right_to_load(const abi::Bundle& bundle);

}  // namespace spile::host
