// Removes code whose result nobody uses. This is part of the language: what is elided neither faults, nor
// needs its $variables to resolve or its types to agree.
#pragma once

#include <functional>
#include "compiler/semantics/program/inputs.hpp"
#include "compiler/semantics/program/program.hpp"

namespace spile::semantics {

enum class Elision : std::uint8_t { with_warnings, quiet };

// Under -u only the tapset's code is elided.
void elide(Program& program, const Inputs& inputs, Elision mode);

// Warns of the script's variables that are never assigned or never used. Comes before any elision.
void warn_of_idle_variables(const Program& program,
                            const std::function<bool(const std::string&)>& is_function,
                            source::Diagnostics& diagnostics);

}  // namespace spile::semantics
