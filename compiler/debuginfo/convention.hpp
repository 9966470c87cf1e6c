// Where the System V calling convention for x86 puts arguments and results.
#pragma once

#include <vector>

#include "compiler/debuginfo/location.hpp"
#include "compiler/debuginfo/type.hpp"

namespace spile::debuginfo {

inline constexpr const char* in_floating_point_register =
    "it is in a floating-point or vector register, which probes cannot read";

// At a function's first instruction.
std::vector<Location> argument_locations(const Type& result, const std::vector<const Type*>& parameters,
                                         bool is_64_bit = true);
// Just after it has returned.
Location result_location(const Type& result, bool is_64_bit = true);

}  // namespace spile::debuginfo
