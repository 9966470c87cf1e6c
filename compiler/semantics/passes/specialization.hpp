// Settles @defined, whose value may differ from site to site.
#pragma once

#include "compiler/semantics/program/inputs.hpp"
#include "compiler/semantics/program/program.hpp"

namespace spile::semantics {

// Splits each probe into one for each set of answers among its sites, and gives each its own copies of the
// functions that depend on the site. Afterwards no @defined is left, nor any branch that one ruled out.
void specialize(Program& program, const Inputs& inputs);

}  // namespace spile::semantics
