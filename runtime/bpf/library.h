// What every file of the BPF library uses.
#pragma once

// clang-format off
#include <linux/types.h>
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>
// clang-format on

#include "runtime/abi/arena.h"
#include "runtime/bpf/routines.h"

typedef spile_word word;
typedef spile_word ref;

#define PARAMETERS_0 void
#define PARAMETERS_1 word
#define PARAMETERS_2 word, word
#define PARAMETERS_3 word, word, word
#define PARAMETERS_4 word, word, word, word
#define PARAMETERS_5 word, word, word, word, word
#define DECLARE(name, count) __attribute__((noinline)) word spile_##name(PARAMETERS_##count);
SPILE_ROUTINES(DECLARE)

#define INLINE static inline __attribute__((always_inline))
#define BOUNDED _Pragma("clang loop unroll(disable)")

// staprun fills in these symbols and those of LOAD_TIME; the verifier then knows their values.
extern struct spile_header spile_arena;
extern char spile_segments, spile_ring;
#define LOAD_TIME(name)                                     \
  ({                                                        \
    word value_;                                            \
    asm volatile("%0 = spile_" #name " ll" : "=r"(value_)); \
    value_;                                                 \
  })

INLINE word at_most(word value, word limit) { return value < limit ? value : limit; }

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

// For any ref.
INLINE void* at(ref place) {
  if (__builtin_expect(place >= SPILE_SEGMENT_BASE, 0) && LOAD_TIME(has_heap)) {
    const __u32 number = (place - SPILE_SEGMENT_BASE) >> SPILE_SEGMENT_SHIFT;
    const __u32 zero = 0;
    void* map = bpf_map_lookup_elem(&spile_segments, &number);
    char* segment = map ? bpf_map_lookup_elem(map, &zero) : 0;
    if (segment) return segment + (opaque(place) & (SPILE_SEGMENT_SIZE - 1));
  }
  return near(place);
}

// Atomic operations need the verifier to see that their ref is a multiple of their size.
INLINE ref aligned(ref place, word size) { return opaque(place) & -size; }

INLINE word* word_at(ref place) { return at(place); }
INLINE word* near_word(ref place) { return near(place); }
INLINE ref ref_of(spile_link link) { return (ref)link * 8; }
INLINE spile_link link_to(ref place) { return place / 8; }
INLINE int ends_string(word bytes) { return bytes >> 56 == 0; }

// bpf_loop's callbacks get their constants through this, and only ever read it: Linux 6.1 computes wrong
// answers from state that a loop carries on the stack.
struct loop_constants {
  word first, second;
};
enum { MOST_TURNS = 1 << 23 };

// Gives the number of turns, the one that stopped the loop included.
#define REPEAT(turns, callback, first, second)              \
  ({                                                        \
    struct loop_constants constants_ = {(first), (second)}; \
    (word) bpf_loop((turns), (callback), &constants_, 0);   \
  })

// A callback's result. The verifier must see that it is 0 or 1.
INLINE long stop_if(word condition) { return (long)(opaque(condition) & 1); }
