// Tells a script's kernel module where its sites are. The module does the attaching.
#pragma once

#include <memory>

#include "runtime/host/attach/attachments.hpp"
#include "runtime/host/module/module_channel.hpp"

namespace spile::host {

std::unique_ptr<Attachments> attach_to_module(const abi::Bundle& bundle, const ModuleChannel& module,
                                              int target);

}  // namespace spile::host
