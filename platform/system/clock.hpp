// The monotonic clock as the kernel's own code reads it, which a time namespace does not shift.
#pragma once

#include <cstdint>

namespace spile {

std::int64_t kernel_monotonic_ns();

}  // namespace spile
