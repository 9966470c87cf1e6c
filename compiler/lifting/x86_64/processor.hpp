#pragma once

#include "compiler/lifting/arch.hpp"

namespace spile::lifting::x86_64 {

const Processor& processor();

}  // namespace spile::lifting::x86_64
