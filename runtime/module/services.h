// What the kernel's side of the runtime does for code that is compiled without the kernel's headers.
#pragma once

#include "platform/bundle/arena.h"

#define SPILE_INLINE static inline __attribute__((__always_inline__, __unused__))

extern char* spile_memory;
extern char* spile_segments[SPILE_MAX_SEGMENTS];
#define spile_arena (*(struct spile_header*)spile_memory)

// For a ref within the arena.
SPILE_INLINE void* spile_near(spile_word place) { return spile_memory + place; }

// For any ref.
SPILE_INLINE void* spile_at(spile_word place) {
  if (__builtin_expect(place < SPILE_SEGMENT_BASE, 1)) return spile_near(place);
  return spile_segments[(place - SPILE_SEGMENT_BASE) >> SPILE_SEGMENT_SHIFT] + place % SPILE_SEGMENT_SIZE;
}

// Gives 0 unless the ring is full.
int spile_ring_write(const spile_word* words, spile_word size);

// The values of ir::Context that the arena's header does not hold.
spile_word spile_pid_tgid(void);
spile_word spile_uid_gid(void);
spile_word spile_cpu(void);
spile_word spile_page_size(void);
spile_word spile_task(void);
spile_word spile_monotonic_ns(void);
spile_word spile_random(void);

// Never waits for a page. Gives 0, or fills `to` with zeros.
int spile_read_or_clear(int user, void* to, spile_word size, const void* from);

// Signals the current thread. Gives 0 on success.
long spile_signal(long number);
