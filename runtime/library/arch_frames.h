// What the library must know of the processor to follow the frames of Java and Go.
#pragma once

#include "runtime/library/x86_64/language_frames.h"
