// The $variables of system call probes.
#pragma once

#include "compiler/debuginfo/catalog.hpp"
#include "compiler/debuginfo/scope.hpp"
#include "compiler/syscalls/calls.hpp"

namespace spile::probes {

// $arg1 to $arg6, $syscall, $is_32_bit and $return. With a `variant`, also the arguments by the kernel's
// names.
debuginfo::ScopePtr system_call_scope(debuginfo::Catalog& catalog, const syscalls::Variant* variant,
                                      bool on_return);

}  // namespace spile::probes
