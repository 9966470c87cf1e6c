// Makes the built-in syscall.* points act as aliases do.
#pragma once

#include <vector>

#include "compiler/semantics/linking/points.hpp"

namespace spile::semantics {

// Puts a generated alias, whose prologue sets the call's variables, on the path to each such site. It sets
// those that the probe or its aliases name, or else `all_variables`.
void add_system_call_aliases(std::vector<Expansion>& expansions, const syntax::Probe& probe, Library& library,
                             bool all_variables);

// Warns of a script that probes a call, such as open(2), but not the one that programs now make instead.
void warn_of_outdated_system_calls(const Program& program, source::Diagnostics& diagnostics);

}  // namespace spile::semantics
