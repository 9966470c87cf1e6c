// All of the runtime that needs none of the kernel's headers, as one unit.
// NOLINTBEGIN(bugprone-suspicious-include)
#define SPILE_MODULE

#include "runtime/bpf/format.c"
#include "runtime/bpf/handler.c"
#include "runtime/bpf/mappings.c"
#include "runtime/bpf/names.c"
#include "runtime/bpf/sort.c"
#include "runtime/bpf/stats.c"
#include "runtime/bpf/strings.c"
#include "runtime/bpf/table.c"
#include "runtime/bpf/unwind.c"
#include "runtime/module/calls.c"
// NOLINTEND(bugprone-suspicious-include)
