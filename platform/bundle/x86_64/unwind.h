// One step up a user stack, for handlers and for staprun alike. This header is C, for both sides.
//
// A rule is a row of .eh_frame in 32 bits: how to find the frame's end (the CFA), and how many words below it
// the caller's rbp and rbx are saved. The return address is always in the word below the CFA. The cursor's
// other register is rbx.
#pragma once

#include "platform/bundle/cursor.h"

enum spile_rule_kind {
  SPILE_RULE_NONE = 0,    // no row covers the address
  SPILE_RULE_LAST = 1,    // the thread's entry function, or a row that cannot be followed
  SPILE_RULE_SP = 2,      // the register plus the offset
  SPILE_RULE_BP = 3,      // likewise
  SPILE_RULE_BX = 4,      // likewise
  SPILE_RULE_AT_BP = 5,   // the word at that sum, in a function that realigns its stack
  SPILE_RULE_AT_SP = 6,   // the word at that sum, plus 8
  SPILE_RULE_PLT = 7,     // one word is pushed from byte `offset` of each 16 on
  SPILE_RULE_SIGNAL = 8,  // a ucontext_t lies at rsp
};

enum {
  SPILE_RULE_KIND_MASK = 0xf,
  SPILE_RULE_BP_SHIFT = 4,
  SPILE_RULE_BX_SHIFT = 10,
  SPILE_RULE_OFFSET_SHIFT = 16,  // signed, in words
  SPILE_RULE_PLACE_MASK = 0x3f,  // 0: the register is unchanged; all bits: it is saved where rbp points
  SPILE_FRAME_POINTER_RULE = SPILE_RULE_BP | 2 << SPILE_RULE_BP_SHIFT | 2 << SPILE_RULE_OFFSET_SHIFT,
};

// A frame of 256 kB or more. Its rule is SPILE_RULE_LAST with more bits, so that the code of older bundles
// stops there: the places of rbp and rbx in three bits each, and then the offset from rsp.
enum {
  SPILE_LARGE_BX_SHIFT = 7,
  SPILE_LARGE_OFFSET_SHIFT = 10,
  SPILE_LARGE_PLACE_MASK = 7,
  SPILE_RULE_TOO_LARGE = SPILE_RULE_LAST | 1 << SPILE_RULE_BP_SHIFT,  // one that even these cannot describe
};

enum { SPILE_CONTEXT_BP = 120, SPILE_CONTEXT_BX = 128, SPILE_CONTEXT_SP = 160, SPILE_CONTEXT_IP = 168 };

SPILE_UNWIND_INLINE spile_word spile_frame_end(struct spile_cursor* cursor, spile_word rule,
                                               spile_stack_reader read, const void* stack) {
  const spile_word kind = rule & SPILE_RULE_KIND_MASK;
  const spile_word offset = (spile_word)(long)(short)(rule >> SPILE_RULE_OFFSET_SHIFT);
  if (kind == SPILE_RULE_SP) return cursor->sp + offset * 8;
  if (kind == SPILE_RULE_PLT) return cursor->sp + (cursor->ip % 16 >= offset ? 16 : 8);
  if (kind == SPILE_RULE_AT_SP) return read(stack, cursor->sp + offset * 8) + 8;
  if (kind == SPILE_RULE_BX) return spile_kept_value(&cursor->other, read, stack) + offset * 8;
  if (kind < SPILE_RULE_SP) return 0;
  const spile_word sum = spile_kept_value(&cursor->frame_pointer, read, stack) + offset * 8;
  return kind == SPILE_RULE_BP ? sum : read(stack, sum);
}

// Moves the cursor to the caller, and says whether there is one.
SPILE_UNWIND_INLINE int spile_step_up(struct spile_cursor* cursor, spile_word rule, spile_stack_reader read,
                                      const void* stack) {
  if (rule == SPILE_RULE_NONE) rule = SPILE_FRAME_POINTER_RULE;
  cursor->after_call = rule != SPILE_RULE_SIGNAL;
  if (rule == SPILE_RULE_SIGNAL) {
    cursor->frame_pointer.saved_at = cursor->sp + SPILE_CONTEXT_BP;
    cursor->other.saved_at = cursor->sp + SPILE_CONTEXT_BX;
    cursor->ip = read(stack, cursor->sp + SPILE_CONTEXT_IP);
    cursor->sp = read(stack, cursor->sp + SPILE_CONTEXT_SP);
    return cursor->ip != 0;
  }
  spile_word end = spile_frame_end(cursor, rule, read, stack);
  spile_word bp_place = rule >> SPILE_RULE_BP_SHIFT & SPILE_RULE_PLACE_MASK;
  spile_word bx_place = rule >> SPILE_RULE_BX_SHIFT & SPILE_RULE_PLACE_MASK;
  if ((rule & SPILE_RULE_KIND_MASK) == SPILE_RULE_LAST) {
    end = cursor->sp + (rule >> SPILE_LARGE_OFFSET_SHIFT) * 8;
    bp_place &= SPILE_LARGE_PLACE_MASK;
    bx_place = rule >> SPILE_LARGE_BX_SHIFT & SPILE_LARGE_PLACE_MASK;
  }
  if (end <= cursor->sp) return 0;
  if (bp_place != 0)
    cursor->frame_pointer.saved_at =
        bp_place == SPILE_RULE_PLACE_MASK ? cursor->frame_pointer.value : end - bp_place * 8;
  if (bx_place != 0) cursor->other.saved_at = end - bx_place * 8;
  cursor->sp = end;
  cursor->ip = read(stack, end - 8);
  return cursor->ip != 0;
}

// No code of the kernel or of a module lies below this.
#define SPILE_KERNEL_CODE_START 0xffffffff80000000UL
// The kernel's entry points for interrupts and exceptions have names that start with these four letters.
#define SPILE_INTERRUPT_ENTRY "asm_"
// A function may keep data in this many bytes below the stack pointer.
enum { SPILE_RED_ZONE = 128 };
enum { SPILE_PUSHED_BY_CALL = 8 };
// The words of struct pt_regs. A cursor starts from SPILE_SAVED_WORDS of them.
enum {
  SPILE_SAVED_FIRST = 0,
  SPILE_SAVED_BP = 4,
  SPILE_SAVED_BX = 5,
  SPILE_SAVED_IP = 16,
  SPILE_SAVED_CS = 17,
  SPILE_SAVED_SP = 19,
  SPILE_SAVED_WORDS = 21
};

SPILE_UNWIND_INLINE int spile_runs_32_bit_code(const spile_word* saved) {
  enum { SELECTOR_MASK = 0xffff, USER32_CS = 0x23 };
  return (saved[SPILE_SAVED_CS] & SELECTOR_MASK) == USER32_CS;
}

// Starts from the saved registers, or else from the three that are given if `pc` is not 0.
SPILE_UNWIND_INLINE void spile_start_at(struct spile_cursor* cursor, const spile_word* saved, spile_word pc,
                                        spile_word sp, spile_word fp) {
  cursor->ip = pc != 0 ? pc : saved[SPILE_SAVED_IP];
  cursor->sp = pc != 0 ? sp : saved[SPILE_SAVED_SP];
  cursor->frame_pointer.value = pc != 0 ? fp : saved[SPILE_SAVED_BP];
  cursor->other.value = saved[SPILE_SAVED_BX];
  cursor->frame_pointer.saved_at = cursor->other.saved_at = cursor->after_call = 0;
}
