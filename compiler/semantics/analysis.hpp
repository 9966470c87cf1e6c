// From parsed scripts to a typed program with its sites.
#pragma once

#include <vector>

#include "compiler/semantics/program/inputs.hpp"
#include "compiler/semantics/program/program.hpp"

namespace spile::semantics {

// The result can be lowered if no error was reported. Whether $variables resolve is found out then.
Program analyze(const std::vector<syntax::Script>& scripts, const Inputs& inputs);

}  // namespace spile::semantics
