// What every file of the library uses. The kernel module shares the files that runtime/module/library.c
// names, so those reach the kernel only through what both port.h files define.
#pragma once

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
#define DECLARE(name, count) __attribute__((__noinline__)) word spile_##name(PARAMETERS_##count);
SPILE_ROUTINES(DECLARE)

#define INLINE static inline __attribute__((__always_inline__))

#ifdef SPILE_MODULE
#include "runtime/module/port.h"
#else
#include "runtime/bpf/port.h"
#endif

INLINE word at_most(word value, word limit) { return value < limit ? value : limit; }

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

// A callback's result. The verifier must see that it is 0 or 1.
INLINE long stop_if(word condition) { return (long)(opaque(condition) & 1); }
