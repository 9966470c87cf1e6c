// The part of the shared layouts that depends on the processor. This header is C, for both sides. Its
// structures have the same sizes on each processor, so the compiler may use those of its own.
#pragma once

#if defined(__aarch64__) || defined(SPILE_FOR_arm64)
#include "platform/bundle/arm64/unwind.h"
#else
#include "platform/bundle/x86_64/unwind.h"
#endif
