// The part of modules and of embedded C that depends on the processor.
#pragma once

#include "runtime/library/x86_64/registers.h"
