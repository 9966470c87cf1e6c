// Pass 4 for a script that becomes a kernel module.
#pragma once

#include "compiler/debuginfo/catalog.hpp"
#include "compiler/driver/options.hpp"
#include "compiler/module/compile.hpp"

namespace spile::driver {

module::Source module_source(const abi::Bundle& bundle, const Options& options);

// Puts the module into the bundle. Gives false, after the C compiler's messages, if the script's C is wrong.
bool add_module(abi::Bundle& bundle, const Options& options, debuginfo::Kernel& kernel);

}  // namespace spile::driver
