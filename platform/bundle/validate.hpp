// Checks that a bundle's indexes and counts agree, so that its executors need not.
#pragma once

#include "platform/bundle/bundle.hpp"

namespace spile::abi {

// Throws std::runtime_error, naming the first thing that is wrong. Positions are not checked: they come
// in the kernel's records too, so whoever shows one checks it.
void validate(const Bundle& bundle);

}  // namespace spile::abi
