// Rules that only the code that survives elision has to keep.
#pragma once

#include "compiler/semantics/program/inputs.hpp"
#include "compiler/semantics/program/program.hpp"

namespace spile::semantics {

// Gives each aggregate the histogram that its uses ask for, which must agree.
void declare_aggregates(Program& program, source::Diagnostics& diagnostics);

// An array must not change while a foreach goes over it.
void check_iterations(const Program& program, source::Diagnostics& diagnostics);

}  // namespace spile::semantics
