// How this machine's processor describes a frame.
#pragma once

#if defined(__aarch64__)
#include "runtime/host/stacks/arm64/frame_row.hpp"
#else
#include "runtime/host/stacks/x86_64/frame_row.hpp"
#endif
