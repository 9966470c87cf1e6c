// All that comes before a script's C when it is lifted to BPF. It is precompiled, so it may name MAXSTRINGLEN
// only in macros.
#pragma once

// clang-format off
#include "runtime/embedded/lifted/intrinsics.h"
#include "runtime/embedded/lifted/replaced_macros.h"
#include "runtime/embedded/usual_headers.h"
#include "runtime/embedded/lifted/strings.h"
#include "runtime/embedded/lifted/kernel_functions.h"
#include "runtime/embedded/lifted/paths.h"
#include "runtime/embedded/lifted/services.h"
#include "runtime/embedded/interface.h"
// clang-format on
