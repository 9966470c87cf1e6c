// Finds out what the compiled code of a piece of C does, for when it runs in a module.
#pragma once

#include "compiler/lifting/arch.hpp"

namespace spile::lifting {

void find_effects(LLVMValueRef entry, const Processor& processor, ir::EmbeddedCode& code);

}  // namespace spile::lifting
