// All of the runtime that needs none of the kernel's headers, as one unit.
// NOLINTBEGIN(bugprone-suspicious-include)
#define SPILE_PORT "runtime/module/port.h"

#include "runtime/library/format.c"
#include "runtime/library/handler.c"
#include "runtime/library/java.c"
#include "runtime/library/languages.c"
#include "runtime/library/mappings.c"
#include "runtime/library/names.c"
#include "runtime/library/python.c"
#include "runtime/library/sort.c"
#include "runtime/library/stats.c"
#include "runtime/library/strings.c"
#include "runtime/library/table.c"
#include "runtime/library/unwind.c"
#include "runtime/module/calls.c"
// NOLINTEND(bugprone-suspicious-include)
