// What the library must know of the processor to follow the frames of Python, Java and Go.
#pragma once

#if defined(__aarch64__) || defined(SPILE_FOR_arm64)
#include "runtime/library/arm64/language_frames.h"
#else
#include "runtime/library/x86_64/language_frames.h"
#endif
