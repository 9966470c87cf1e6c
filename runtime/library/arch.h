// The part of the library and of embedded C that depends on the processor. As BPF, it is compiled for each.
#pragma once

#if defined(__aarch64__) || defined(SPILE_FOR_arm64)
#include "runtime/library/arm64/registers.h"
#else
#include "runtime/library/x86_64/registers.h"
#endif
