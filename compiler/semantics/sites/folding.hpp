// Decides constant conditions, so that the $variables in a branch that cannot run need not resolve.
// All other arithmetic on constants is left to the passes over the IR.
#pragma once

#include "compiler/semantics/program/program.hpp"

namespace spile::semantics {

void fold_conditions(Expression& expression);
void fold_conditions(Statement& statement);

}  // namespace spile::semantics
