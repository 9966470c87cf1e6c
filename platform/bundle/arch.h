// The part of the shared layouts that depends on the processor. This header is C, for both sides.
#pragma once

#include "platform/bundle/x86_64/unwind.h"
