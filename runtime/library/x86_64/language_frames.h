// The shapes of HotSpot's frames on x86-64, and the registers that HotSpot and Go reserve.
#pragma once

#include "runtime/library/stack_library.h"

// Words of struct pt_regs: r14 and r13.
enum { SAVED_GOROUTINE = 1, SAVED_BYTECODE = 2 };
enum { GOROUTINE_FROM_THREAD_POINTER = -8 };
// pthread_self() is the thread pointer with every C library.
enum { MOST_BYTES_FROM_PTHREAD = 0 };

#define KNOWS_HOTSPOT_FRAMES 1

// Words of an interpreted frame, from its frame pointer.
enum { INTERPRETED_CALLERS_SP = -1, INTERPRETED_METHOD = -3, INTERPRETED_BYTECODE = -8 };

// How much of its frame a piece of generated code has built.
enum frame_state { ONLY_RETURN_ADDRESS, FRAME_POINTER_PUSHED, FRAME_POINTER_NOT_SAVED, WHOLE_FRAME };

INLINE word frame_pointer(struct spile_cursor* cursor) {
  return spile_kept_value(&cursor->frame_pointer, read_stack, 0);
}

// By the instruction that comes next, and the byte before it. A prologue touches the stack, pushes rbp and
// lowers rsp, or else lowers rsp and stores rbp. An epilogue pops rbp, polls for a safepoint and returns.
INLINE enum frame_state frame_state_at(word ip, word is_in_prologue) {
  enum { PUSH_BP = 0x55, POP_BP = 0x5d, RETURN = 0xc3, JUMP_IF_ABOVE = 0x870f };
  enum { TOUCH_STACK = 0x248489, LOWER_SP = 0xec8148, STORE_BP = 0x2c8948, POLL = 0x273b49 };
  // These leave out the bits that give the size of an operand.
  enum { ANY_LOWERING = 0xfffdff, ANY_DISTANCE = 0x3fffff };
  const word bytes = spile_user_word(ip - 1);
  const word code = bytes >> 8 & 0xffffff;
  const word first = code & 0xff;
  if (first == RETURN || (code & ANY_DISTANCE) == POLL) return ONLY_RETURN_ADDRESS;
  if ((code & 0xffff) == JUMP_IF_ABOVE && bytes >> 56 == RETURN) return ONLY_RETURN_ADDRESS;
  if (first == POP_BP) return FRAME_POINTER_PUSHED;
  if (!is_in_prologue) return WHOLE_FRAME;
  if (first == PUSH_BP || code == TOUCH_STACK) return ONLY_RETURN_ADDRESS;
  if ((code & ANY_LOWERING) == LOWER_SP)
    return (bytes & 0xff) == PUSH_BP ? FRAME_POINTER_PUSHED : ONLY_RETURN_ADDRESS;
  return (code & ANY_DISTANCE) == STORE_BP ? FRAME_POINTER_NOT_SAVED : WHOLE_FRAME;
}

INLINE word generated_frame_rule(enum frame_state state, word frame_words) {
  const word words = state == ONLY_RETURN_ADDRESS ? 1 : state == FRAME_POINTER_PUSHED ? 2 : frame_words;
  const word has_saved = state == FRAME_POINTER_PUSHED || state == WHOLE_FRAME;
  return SPILE_RULE_SP | has_saved * 2 << SPILE_RULE_BP_SHIFT | words << SPILE_RULE_OFFSET_SHIFT;
}

// Where a rule of generated_frame_rule() would return to.
INLINE word return_address_by(const struct spile_cursor* cursor, word rule) {
  return spile_user_word(cursor->sp + (rule >> SPILE_RULE_OFFSET_SHIFT) * 8 - 8);
}
