// Lets the library of runtime/library run as plain C in the module. Only its library.h includes this.
#pragma once

#include "runtime/module/services.h"

#define BOUNDED
#define MAY_BE_PREEMPTED 0  // a module waits for a lock with interrupts off
#define WAITS_IN_ROUNDS 0   // kernel/run.c has rounds of its own, in which new runs give way
#define bounded(value, limit) (value)
#define opaque(value) (value)
#define hand_over(place, value) __atomic_store_n((place), (value), __ATOMIC_RELEASE)
#define near(place) spile_near(place)
#define at(place) spile_at(place)
#define if_near(place) spile_at(place)
#define SCRIPT_HAS(feature) 1

struct loop_constants;

// Gives the number of turns, the one that stopped the loop included.
INLINE word repeat(word turns, long (*callback)(word, const struct loop_constants*),
                   const struct loop_constants* constants) {
  for (word turn = 0; turn < turns; turn++) {
    if (callback(turn, constants)) return turn + 1;
  }
  return turns;
}
#define REPEAT(turns, callback, first, second) \
  repeat((turns), (callback), &(const struct loop_constants){(first), (second)})

#define bpf_get_current_task spile_task
#define bpf_probe_read_kernel(to, size, from) spile_read_or_clear(0, to, size, from)
#define bpf_probe_read_user(to, size, from) spile_read_or_clear(1, to, size, from)
#define bpf_ktime_get_ns spile_monotonic_ns
#define bpf_ringbuf_output(ring, words, size, flags) spile_ring_write(words, size)
