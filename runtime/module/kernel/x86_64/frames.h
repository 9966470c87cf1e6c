#pragma once

#include <asm/unwind.h>
#include <linux/module.h>

#include "runtime/module/kernel/parts.h"

// Without registers, it starts at the first caller outside this module. Gives the number of frames.
static spile_word save_frames(struct pt_regs* registers, spile_word* frames, spile_word most) {
  spile_word count = 0;
  if (registers) frames[count++] = registers->SPILE_PC;
  struct unwind_state state;
  for (unwind_start(&state, current, registers, NULL); count < most && !unwind_done(&state);
       unwind_next_frame(&state)) {
    const unsigned long address = unwind_get_return_address(&state);
    if (address == 0) break;
    if (count != 0 || !within_module(address, THIS_MODULE)) frames[count++] = address;
  }
  return count;
}
