// All of the runtime that uses the kernel's headers. As one unit it reads them once.
// NOLINTBEGIN(bugprone-suspicious-include)
#include "runtime/module/kernel/channel.c"
#include "runtime/module/kernel/counters.c"
#include "runtime/module/kernel/files.c"
#include "runtime/module/kernel/guru.c"
#include "runtime/module/kernel/kernel_code.c"
#include "runtime/module/kernel/memory.c"
#include "runtime/module/kernel/packets.c"
#include "runtime/module/kernel/probes.c"
#include "runtime/module/kernel/ring.c"
#include "runtime/module/kernel/run.c"
#include "runtime/module/kernel/signals.c"
#include "runtime/module/kernel/stacks.c"
#include "runtime/module/kernel/tracepoints.c"
#include "runtime/module/kernel/user_code.c"
// NOLINTEND(bugprone-suspicious-include)
