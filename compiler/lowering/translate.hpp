// From the user's parsed scripts to a bundle.
#pragma once

#include <string>
#include <vector>

#include "compiler/semantics/program/inputs.hpp"
#include "compiler/syntax/tree.hpp"
#include "platform/bundle/bundle.hpp"

namespace spile::lowering {

struct Translation {
  abi::Bundle bundle;              // with its program, handlers and sites
  std::vector<std::string> notes;  // for -v
  std::vector<ir::GlobalId> script_globals;
};

// The result means nothing if the diagnostics have failed().
Translation translate(const std::vector<syntax::Script>& scripts, const semantics::Inputs& inputs);

}  // namespace spile::lowering
