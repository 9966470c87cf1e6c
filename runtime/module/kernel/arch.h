// How the kernel's own stack is walked.
#pragma once

#if defined(__aarch64__)
#include "runtime/module/kernel/arm64/frames.h"
#else
#include "runtime/module/kernel/x86_64/frames.h"
#endif
