// Infers the types of variables, array keys and function results.
#pragma once

#include "compiler/semantics/program/program.hpp"

namespace spile::semantics {

// A `partial` inference leaves open what the code does not decide; a `complete` one reports that.
enum class Typing : std::uint8_t { partial, complete };

// Covers the live procedures, and keeps what an earlier inference found.
void infer_types(Program& program, source::Diagnostics& diagnostics, Typing typing);

// Needs complete types.
bool gives_string(const Expression& expression, const Procedure& procedure, const Program& program);

}  // namespace spile::semantics
