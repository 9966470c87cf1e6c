// The single passes that run_passes() is made of.
#pragma once

#include "compiler/ir/builder.hpp"
#include "compiler/ir/passes.hpp"

namespace spile::ir {

// Propagates constants and copies, tidies the flow, and removes dead code and unused locals.
// Afterwards the blocks are ordered as by order_blocks().
void simplify(Function& function);

// Simplifies every function, inlines the small ones and drops those that no handler reaches.
void inline_calls(abi::Bundle& bundle);

// Finds how long each string can get, and which statistics each aggregate must keep.
void bound_values(abi::Bundle& bundle);

// Decides where each handler runs and how each global is shared.
void place_handlers(abi::Bundle& bundle, const PassOptions& options);

// Gives locks to the globals that need one, and takes them in the kernel's handlers.
void insert_locks(abi::Bundle& bundle);

}  // namespace spile::ir
