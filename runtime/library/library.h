// What every file of the library uses. The library is compiled both as BPF and into the kernel module, so it
// reaches the kernel only through the header that SPILE_PORT names, which each of those supplies.
#pragma once

#include "platform/bundle/arena.h"
#include "runtime/library/routines.h"

typedef spile_word word;
typedef spile_word ref;

#define PARAMETERS_0 void
#define PARAMETERS_1 word
#define PARAMETERS_2 word, word
#define PARAMETERS_3 word, word, word
#define PARAMETERS_4 word, word, word, word
#define PARAMETERS_5 word, word, word, word, word
#define DECLARE(name, count) __attribute__((__noinline__)) word spile_##name(PARAMETERS_##count);
SPILE_ROUTINES(DECLARE)

#define INLINE static inline __attribute__((__always_inline__))

#include SPILE_PORT

INLINE word at_most(word value, word limit) { return value < limit ? value : limit; }

// Atomic operations need the verifier to see that their ref is a multiple of their size.
INLINE ref aligned(ref place, word size) { return opaque(place) & -size; }

INLINE word* word_at(ref place) { return at(place); }
INLINE word* near_word(ref place) { return near(place); }
INLINE ref ref_of(spile_link link) { return (ref)link * 8; }
INLINE spile_link link_to(ref place) { return place / 8; }

INLINE word word_of(ref place) {
  const word* pointer = if_near(place);
  return pointer ? *pointer : spile_read_word(place);
}

INLINE void put_word(ref place, word value) {
  word* pointer = if_near(place);
  if (pointer) {
    *pointer = value;
  } else {
    spile_write_word(place, value);
  }
}

INLINE int ends_string(word bytes) { return bytes >> 56 == 0; }

// Gives the ref of heap that has never been used, or 0.
INLINE ref fresh_block(word bytes) {
  BOUNDED for (int attempt = 0; attempt < 2; ++attempt) {
    const word position = __sync_fetch_and_add(&spile_arena.heap_used, bytes);
    if (position + bytes > spile_arena.heap_limit) return 0;
    if (spile_arena.heap_alarm - position < bytes) {
      bpf_ringbuf_output(&spile_ring, spile_arena.nothing, 8, BPF_RB_FORCE_WAKEUP);
    }
    const ref block = spile_heap_ref(&spile_arena, position, bytes);
    if (block != 0) return block;
  }
  return 0;
}

// bpf_loop's callbacks get their constants through this, and only ever read it: Linux 6.1 computes wrong
// answers from state that a loop carries on the stack.
struct loop_constants {
  word first, second;
};
enum { MOST_TURNS = 1 << 23 };

// A callback's result. The verifier must see that it is 0 or 1.
INLINE long stop_if(word condition) { return (long)(opaque(condition) & 1); }
