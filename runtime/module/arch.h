// The part of a module's runtime that depends on the processor.
#pragma once

#include "runtime/module/x86_64/registers.h"
