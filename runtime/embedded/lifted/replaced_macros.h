// Macros of the kernel whose assembly differs from release to release. They are replaced before the headers
// whose inline functions use them are read.
#pragma once

#include <linux/bug.h>

#undef BUG
#define BUG() spile_raise("a BUG() was reached in embedded C", spile_here())

// The warning goes to the script's user, and does not taint the kernel.
#define SPILE_WARN_ON(condition)                                            \
  ({                                                                        \
    const int spile_holds = !!(condition);                                  \
    if (spile_holds) spile_printf(1, "a WARN() was reached in embedded C"); \
    spile_holds;                                                            \
  })
#define SPILE_WARN_ONCE(condition)                                                \
  ({                                                                              \
    static char spile_has_warned;                                                 \
    const int spile_is_wrong = !!(condition);                                     \
    if (SPILE_WARN_ON(spile_is_wrong && !spile_has_warned)) spile_has_warned = 1; \
    spile_is_wrong;                                                               \
  })
#undef WARN
#undef WARN_ON
#undef WARN_ONCE
#undef WARN_ON_ONCE
#define WARN(condition, ...) SPILE_WARN_ON(condition)
#define WARN_ON(condition) SPILE_WARN_ON(condition)
#define WARN_ONCE(condition, ...) SPILE_WARN_ONCE(condition)
#define WARN_ON_ONCE(condition) SPILE_WARN_ONCE(condition)

#include <linux/preempt.h>

// A BPF program stays on its CPU, and its reads are safe whatever has been freed meanwhile.
#define __preempt_count_add(amount) ((void)(amount))
#define __preempt_count_sub(amount) ((void)(amount))
#define __preempt_count_dec_and_test() 0
