// Lets the library of runtime/bpf run as plain C in the module. Only its library.h includes this.
#pragma once

#include "runtime/module/services.h"

#define BOUNDED
#define bounded(value, limit) (value)
#define opaque(value) (value)
#define near(place) spile_near(place)
#define at(place) spile_at(place)

// Gives the number of turns, the one that stopped the loop included.
#define REPEAT(turns, callback, first, second)                                                         \
  ({                                                                                                   \
    const struct loop_constants constants_ = {(first), (second)};                                      \
    const word turns_ = (turns);                                                                       \
    word turn_ = 0;                                                                                    \
    for (word stop_ = 0; !stop_ && turn_ < turns_; turn_ += 1) stop_ = (callback)(turn_, &constants_); \
    turn_;                                                                                             \
  })

#define bpf_get_current_task spile_task
#define bpf_probe_read_kernel(to, size, from) spile_read_or_clear(0, to, size, from)
#define bpf_probe_read_user(to, size, from) spile_read_or_clear(1, to, size, from)
#define bpf_ktime_get_ns spile_monotonic_ns
#define bpf_ringbuf_output(ring, words, size, flags) spile_ring_write(words, size)
