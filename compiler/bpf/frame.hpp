// Places a function's locals.
#pragma once

#include "compiler/bpf/plan.hpp"

namespace spile::bpf {

// Fills in `places`, counted from the start of the function's integers or strings, and those areas' sizes.
// Locals that are never live together share a place.
void place_locals(FunctionPlan& function);

}  // namespace spile::bpf
