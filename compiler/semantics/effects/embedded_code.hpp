// What the analysis must know of embedded C, and of the other things that only guru mode allows.
#pragma once

#include <string>
#include <vector>

#include "compiler/semantics/program/inputs.hpp"
#include "compiler/semantics/program/program.hpp"

namespace spile::semantics {

// Once bound, an `embedded_code` expression has the variables that it names as its operands, and a function's
// body holds such an expression.
std::vector<std::string> globals_named_by(const Expression& code);
std::vector<std::string> arguments_named_by(const Expression& code);
bool writes_global(const Expression& code, const std::string& name);
bool is_pure_code(const Expression& code);

// Replaces embedded C that is only a constant by its value, if that spares the script a kernel module. An
// @const that only the C compiler can answer becomes embedded C.
void settle_constants(Program& program, const Inputs& inputs);

// Refuses what needs -g without it, and what needs a module under --bpf.
void check_guru_code(const Program& program, const Inputs& inputs);

}  // namespace spile::semantics
