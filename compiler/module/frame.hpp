// Gives the locals of one function their places.
#pragma once

#include "compiler/module/plan.hpp"

namespace spile::module {

Frame plan_frame(const ir::Function& function, bool runs_in_steps);

// Whether the block, which has this number, has an edge that goes backward.
bool closes_loop(const ir::Block& block, ir::BlockId id);

}  // namespace spile::module
