// How the library reaches memory and repeats work as BPF. Only library.h includes this.
#pragma once

// clang-format off
#include <linux/types.h>
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>
// clang-format on

#include "runtime/library/arch.h"

#define BOUNDED _Pragma("clang loop unroll(disable)")

// staprun fills in these symbols and those of LOAD_TIME; the verifier then knows their values.
extern struct spile_header spile_arena;
extern char spile_segments, spile_no_segments, spile_ring;
#define LOAD_TIME(name)                                     \
  ({                                                        \
    word value_;                                            \
    asm volatile("%0 = spile_" #name " ll" : "=r"(value_)); \
    value_;                                                 \
  })

#define MAY_BE_PREEMPTED LOAD_TIME(may_be_preempted)
#define WAITS_IN_ROUNDS 1
// staprun leaves out the code for what the script does not have.
#define SCRIPT_HAS(feature) LOAD_TIME(has_##feature)

// A store after which another CPU may use what was written before it. Until Linux 6.15, BPF orders memory
// only in its atomic operations.
INLINE void hand_over(word* place, word value) {
  asm volatile("" ::: "memory");
  if (SPILE_REORDERS_MEMORY) {
    __sync_lock_test_and_set(place, value);
  } else {
    *(volatile word*)place = value;
  }
}

// Proves a bound to the verifier: were it broken, the routine would return at once. In assembly, or LLVM
// may test a copy and leave the verifier without the proof.
INLINE word bounded(word value, word limit) {
  asm volatile("if %0 <= %1 goto +2; r0 = 0; exit" : "+&r"(value) : "r"(limit));
  return value;
}

// Hides a value's history from LLVM.
INLINE word opaque(word value) {
  asm volatile("" : "+r"(value));
  return value;
}

// For a ref within the arena. SPILE_WINDOW bytes can be used at the result.
INLINE void* near(ref place) { return (char*)&spile_arena + bounded(place, LOAD_TIME(last_window)); }

// Like near(), but it gives null for a ref in one of the heap's segments.
INLINE void* if_near(ref place) {
  char* pointer = (char*)&spile_arena;
  asm goto("if %1 > %2 goto %l[far]; %0 += %1"
           : "+&r"(pointer)
           : "r"(place), "r"(LOAD_TIME(last_window))
           :
           : far);
  __builtin_assume(pointer != 0);
  return pointer;
far:
  return 0;
}

// For any ref. The kernel checks this code again for every program, so routines that touch only a word or two
// use word_of() and its kin instead.
//
// The kernel copies the whole program each time that it writes a lookup out in place, which would be most of
// the time that loading takes. It leaves a call that may be given either of two maps, so this one may be, for
// a ref that cannot exist.
INLINE void* at(ref place) {
  char* pointer = if_near(place);
  if (pointer) return pointer;
  if (SCRIPT_HAS(heap)) {
    const __u32 number = (place - SPILE_SEGMENT_BASE) >> SPILE_SEGMENT_SHIFT;
    void* map = bpf_map_lookup_elem((long)place < 0 ? &spile_no_segments : &spile_segments, &number);
    char* segment = map && (long)opaque(place) >= 0 ? bpf_map_lookup_elem(map, &spile_arena) : 0;
    if (segment) return segment + (opaque(place) & (SPILE_SEGMENT_SIZE - 1));
  }
  // No valid ref gets here. The routine returns at once, as in bounded().
  asm volatile("r0 = 0; exit");
  return &spile_arena;
}

// Gives the number of turns, the one that stopped the loop included.
//
// The kernel would copy the whole program to write this call out in place too, if it knew the flags to be 0.
#define REPEAT(turns, callback, first, second)                                 \
  ({                                                                           \
    struct loop_constants constants_ = {(first), (second)};                    \
    (word) bpf_loop((turns), (callback), &constants_, spile_arena.nothing[0]); \
  })
