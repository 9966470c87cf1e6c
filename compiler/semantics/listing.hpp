// What stap lists instead of compiling. Each result is sorted lines, without their endings.
#pragma once

#include <string>
#include <vector>

#include "compiler/semantics/program/inputs.hpp"
#include "compiler/syntax/tree.hpp"

namespace spile::semantics {

// -l and -L: what the probes of the scripts, such as `probe POINT {}`, match. A point that matches nothing
// is reported as an error, which SystemTap shows only under -v.
std::vector<std::string> list_probes(const std::vector<syntax::Script>& scripts, const Inputs& inputs,
                                     bool with_variables);

// --dump-probe-aliases and --dump-functions. Names that begin with `_` are internal.
std::vector<std::string> list_aliases(const Inputs& inputs, bool with_internal);
std::vector<std::string> list_functions(const Inputs& inputs, bool with_internal);

}  // namespace spile::semantics
