#pragma once

#include <linux/module.h>
#include <linux/uaccess.h>

#include "runtime/module/kernel/parts.h"

// Without registers, it starts at the first caller outside this module. Gives the number of frames. The
// kernel's own walker is not exported, but every function of the kernel keeps a record of its caller's.
static noinline spile_word save_frames(struct pt_regs* registers, spile_word* frames, spile_word most) {
  const spile_word signature_bits = -1UL << VA_BITS_MIN;
  spile_word count = 0;
  if (registers) frames[count++] = registers->pc;
  struct {
    const void* next;
    spile_word return_address;
  } record = {registers ? (void*)registers->regs[29] : __builtin_frame_address(0)};
  for (spile_word turn = 0; turn < 2 * most && count < most; ++turn) {
    if (copy_from_kernel_nofault(&record, record.next, sizeof record) != 0 || record.return_address == 0)
      break;
    const spile_word address = record.return_address | signature_bits;
    if (count != 0 || !within_module(address, THIS_MODULE)) frames[count++] = address;
  }
  return count;
}
