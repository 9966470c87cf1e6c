// Where a walk up a user stack stands, on any processor. This header is C, for both sides.
#pragma once

#include "platform/bundle/arena.h"

// A register that callees keep. It is read from the stack only if a rule needs it.
struct spile_kept_register {
  spile_word value, saved_at;
};

struct spile_cursor {
  spile_word ip, sp;
  struct spile_kept_register frame_pointer, other;  // the processor's unwind.h says which the other is
  spile_word after_call;  // whether `ip` is a return address, and so may lie past its function
};

#define SPILE_UNWIND_INLINE static inline __attribute__((__always_inline__, __unused__))

// Gives the word of the stack at `address`, or 0.
typedef spile_word (*spile_stack_reader)(const void* stack, spile_word address);

SPILE_UNWIND_INLINE spile_word spile_kept_value(struct spile_kept_register* kept, spile_stack_reader read,
                                                const void* stack) {
  if (kept->saved_at != 0) kept->value = read(stack, kept->saved_at);
  kept->saved_at = 0;
  return kept->value;
}
