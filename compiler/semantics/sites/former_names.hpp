// Lets scripts for older kernels work: where a name is gone, its successor is used, with a warning.
#pragma once

#include <optional>

#include "compiler/probes/point.hpp"
#include "compiler/semantics/program/inputs.hpp"
#include "compiler/semantics/program/program.hpp"

namespace spile::semantics {

// What now sees the events of a probe point that does not resolve.
std::optional<probes::Point> successor_of(const probes::Point& point);

// Rewrites each `->member` that does not resolve, but does under the name that the kernel has given it since.
void rename_former_members(Program& program, const Inputs& inputs);

}  // namespace spile::semantics
