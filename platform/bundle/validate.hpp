// Checks that a bundle's indexes and counts agree, so that its executors need not. Each function throws
// std::runtime_error, naming the first thing that is wrong.
#pragma once

#include "platform/bundle/bundle.hpp"

namespace spile::abi {

// Positions are not checked: they come in the kernel's records too, so whoever shows one checks it.
// Types are checked only to test the compiler, since a wrong one cannot make staprun misuse its memory.
void validate_program(const ir::Program& program, bool with_types = false);

// Checks all of the bundle but its program.
void validate_rest(const Bundle& bundle);

}  // namespace spile::abi
