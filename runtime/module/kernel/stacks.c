// The frames of the kernel's stack. User stacks and names are the work of runtime/library.
#include <linux/sched/task_stack.h>

#include "platform/bundle/stacks.h"
#include "runtime/module/kernel/arch.h"
#include "runtime/module/kernel/parts.h"

spile_word spile_user_registers(void) { return (spile_word)task_pt_regs(current); }

void spile_forget_stacks(spile_word work_ref) {
  struct spile_stack_work* work = spile_near(work_ref);
  work->kernel_count = work->user_count = SPILE_NOT_UNWOUND;
}

void spile_unwind_kernel(const struct spile_run* run, spile_word work_ref, long adjustment, long has_glue,
                         long caller) {
  struct spile_stack_work* work = spile_near(work_ref);
  if ((long)work->kernel_count >= 0) return;
  const struct spile_stacks* shared = spile_near(spile_arena.stacks);
  struct pt_regs* registers =
      has_glue || run->registers->SPILE_PC == 0 ? NULL : (struct pt_regs*)run->registers;
  const bool is_in_kernel = registers ? !user_mode(registers) : !run->may_sleep;
  spile_word* frames = spile_near(work_ref + SPILE_WORK_FRAMES);
  const spile_word count =
      is_in_kernel ? save_frames(registers, frames, shared->most_frames + SPILE_GLUE_FRAMES) : 0;
  work->kernel_adjustment = adjustment;
  work->kernel_has_glue = has_glue;
  ((struct spile_wider_work*)work)->kernel_caller = caller;
  spile_trim_kernel_frames(work_ref, count * sizeof *frames, SPILE_GLUE_CODE);
}
