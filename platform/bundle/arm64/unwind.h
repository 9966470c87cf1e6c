// One step up a user stack, for handlers and for staprun alike. This header is C, for both sides.
//
// A rule is a row of .eh_frame in 32 bits: how to find the frame's end (the CFA), and where the return
// address is. If the caller's x29 is saved, it lies just below that. The cursor's other register is x30.
#pragma once

#include "platform/bundle/cursor.h"

enum spile_rule_kind {
  SPILE_RULE_NONE = 0,    // no row covers the address
  SPILE_RULE_LAST = 1,    // the thread's entry function, or a row that cannot be followed
  SPILE_RULE_SP = 2,      // the register plus the offset
  SPILE_RULE_FP = 3,      // likewise
  SPILE_RULE_SIGNAL = 4,  // the kernel's rt_sigframe lies at sp
  SPILE_RULE_TOO_LARGE = 5,
};

enum {
  SPILE_RULE_KIND_MASK = 7,
  SPILE_RULE_SAVES_FP = 1 << 3,
  SPILE_RULE_FROM_BASE =
      1 << 4,  // the return address is counted up from the register, and not down from the CFA
  SPILE_RULE_PLACE_SHIFT = 5,  // in words, from 1; 0 if it is still in x30
  SPILE_RULE_PLACE_MASK = 0xff,
  SPILE_RULE_OFFSET_SHIFT = 13,  // in pairs of words
};

enum { SPILE_CONTEXT_FP = 544, SPILE_CONTEXT_LINK = 552, SPILE_CONTEXT_SP = 560, SPILE_CONTEXT_PC = 568 };

// The bits above these may hold a signature.
#define SPILE_ADDRESS_MASK ((1UL << 48) - 1)
// Stands in for x30 after a frame without a rule, whose size is unknown. Then sp is only a lower bound.
enum { SPILE_SP_IS_UNKNOWN = 1 };

SPILE_UNWIND_INLINE int spile_follow_frame_pointer(struct spile_cursor* cursor, spile_stack_reader read,
                                                   const void* stack) {
  const spile_word record = spile_kept_value(&cursor->frame_pointer, read, stack);
  if (record < cursor->sp) return 0;
  cursor->frame_pointer.saved_at = record;
  cursor->other.value = SPILE_SP_IS_UNKNOWN;
  cursor->sp = record + 16;
  cursor->ip = read(stack, record + 8) & SPILE_ADDRESS_MASK;
  return cursor->ip != 0;
}

// Moves the cursor to the caller, and says whether there is one.
SPILE_UNWIND_INLINE int spile_step_up(struct spile_cursor* cursor, spile_word rule, spile_stack_reader read,
                                      const void* stack) {
  const spile_word kind = rule & SPILE_RULE_KIND_MASK;
  cursor->after_call = kind != SPILE_RULE_SIGNAL;
  if (kind == SPILE_RULE_NONE) return spile_follow_frame_pointer(cursor, read, stack);
  if (kind == SPILE_RULE_SIGNAL) {
    cursor->frame_pointer.saved_at = cursor->sp + SPILE_CONTEXT_FP;
    cursor->other.value = read(stack, cursor->sp + SPILE_CONTEXT_LINK);
    cursor->ip = read(stack, cursor->sp + SPILE_CONTEXT_PC);
    cursor->sp = read(stack, cursor->sp + SPILE_CONTEXT_SP);
    return cursor->ip != 0;
  }
  if (kind != SPILE_RULE_SP && kind != SPILE_RULE_FP) return 0;
  const spile_word place = rule >> SPILE_RULE_PLACE_SHIFT & SPILE_RULE_PLACE_MASK;
  const spile_word size = (rule >> SPILE_RULE_OFFSET_SHIFT) * 16;
  const spile_word distance = rule & SPILE_RULE_FROM_BASE ? place * 8 - 8 : size - place * 8;
  spile_word base = cursor->sp;
  if (kind == SPILE_RULE_FP) {
    base = spile_kept_value(&cursor->frame_pointer, read, stack);
  } else if (cursor->other.value == SPILE_SP_IS_UNKNOWN && rule & SPILE_RULE_SAVES_FP) {
    base = spile_kept_value(&cursor->frame_pointer, read, stack) + 8 - distance;
  }
  if (base < cursor->sp) return 0;
  cursor->ip = (place == 0 ? cursor->other.value : read(stack, base + distance)) & SPILE_ADDRESS_MASK;
  if (rule & SPILE_RULE_SAVES_FP) cursor->frame_pointer.saved_at = base + distance - 8;
  cursor->other.value = 0;
  cursor->sp = base + size;
  return cursor->ip > SPILE_SP_IS_UNKNOWN;
}

// No code of the kernel or of a module lies below this.
#define SPILE_KERNEL_CODE_START 0xffff800000000000UL
// The kernel's entry points for interrupts and exceptions have names that start with these four letters.
#define SPILE_INTERRUPT_ENTRY "el1h"
enum { SPILE_RED_ZONE = 0, SPILE_PUSHED_BY_CALL = 0 };
// The words of struct pt_regs. A cursor starts from SPILE_SAVED_WORDS of them.
enum {
  SPILE_SAVED_FIRST = 29,
  SPILE_SAVED_FP = 29,
  SPILE_SAVED_LINK = 30,
  SPILE_SAVED_SP = 31,
  SPILE_SAVED_IP = 32,
  SPILE_SAVED_STATE = 33,
  SPILE_SAVED_WORDS = 5
};

SPILE_UNWIND_INLINE int spile_runs_32_bit_code(const spile_word* saved) {
  enum { MODE_OF_32_BITS = 0x10 };
  return (saved[SPILE_SAVED_STATE - SPILE_SAVED_FIRST] & MODE_OF_32_BITS) != 0;
}

// Starts from the saved registers, or else from the three that are given if `pc` is not 0.
SPILE_UNWIND_INLINE void spile_start_at(struct spile_cursor* cursor, const spile_word* saved, spile_word pc,
                                        spile_word sp, spile_word fp) {
  cursor->ip = pc != 0 ? pc : saved[SPILE_SAVED_IP - SPILE_SAVED_FIRST];
  cursor->sp = pc != 0 ? sp : saved[SPILE_SAVED_SP - SPILE_SAVED_FIRST];
  cursor->frame_pointer.value = pc != 0 ? fp : saved[SPILE_SAVED_FP - SPILE_SAVED_FIRST];
  cursor->other.value = pc != 0 ? 0 : saved[SPILE_SAVED_LINK - SPILE_SAVED_FIRST];
  cursor->frame_pointer.saved_at = cursor->other.saved_at = cursor->after_call = 0;
}
