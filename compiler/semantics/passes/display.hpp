// A script's globals that are written and never read are printed when it ends.
#pragma once

#include <string>

#include "platform/ir/ir.hpp"

namespace spile::semantics {

// The text of an `end` probe that prints the global.
std::string display_probe(const ir::Global& global);

}  // namespace spile::semantics
