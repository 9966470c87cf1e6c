#pragma once

#include "compiler/lifting/arch.hpp"

namespace spile::lifting::arm64 {

const Processor& processor();

}  // namespace spile::lifting::arm64
