// Types are inferred without asking the sites, so the accesses that give strings are marked beforehand.
#pragma once

#include "compiler/semantics/program/inputs.hpp"
#include "compiler/semantics/program/program.hpp"

namespace spile::semantics {

// Wraps each access that reads a string of C++, Rust or Go in a pretty_print that has no dollars.
void mark_language_strings(Program& program, const Inputs& inputs);

}  // namespace spile::semantics
