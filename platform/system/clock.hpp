// The monotonic clock as the kernel's own code reads it, which a time namespace does not shift.
#pragma once

#include <cstdint>

namespace spile {

std::int64_t kernel_monotonic_ns();

// After `unshare -T PROGRAM`, an older kernel leaves the program outside its new time namespace, and then
// refuses it any thread. This enters that namespace, as a newer kernel has done already.
void enter_pending_time_namespace();

}  // namespace spile
