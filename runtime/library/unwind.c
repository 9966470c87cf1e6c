// Finds the frames of the current task's stacks.
#include "runtime/library/stack_library.h"

enum { MOST_PENDING_RETURNS = 64 };

static long move_frame_up(word index, const struct loop_constants* end) {
  word* pair = near_word(end->first - index * 8 - 8);
  pair[1] = pair[0];
  return 0;
}

// Drops the frames of BPF programs and of the functions that called them. `bytes` is signed. A module drops
// its own frames, and so passes SPILE_GLUE_CODE as the kind of code that came before.
word spile_trim_kernel_frames(ref work_ref, word bytes, word kind_before) {
  struct spile_stack_work* work = near(work_ref);
  const ref frames = work_ref + SPILE_WORK_FRAMES;
  const word count = (long)bytes < 0 ? 0 : bytes / 8;
  *near_word(frames) -= work->kernel_adjustment;
  work->kernel_first = 0;
  work->number = kind_before;
  BOUNDED for (word index = 0; index < SPILE_GLUE_FRAMES && index < opaque(count); ++index) {
    if (!work->kernel_has_glue) break;
    const word key = spile_read_word(frames + index * 8) - wider_state()->kernel_window;
    const word kind = spile_look_up_range(shared_state()->code_kinds, at_most(key, ~0U));
    // Modules and BPF programs share their addresses, but only the latter come before the glue.
    if (kind == SPILE_VMLINUX_CODE || (kind == SPILE_OTHER_CODE && work->number)) break;
    work->number = kind;
    ++work->kernel_first;
  }
  work->kernel_count = at_most(count - work->kernel_first, shared_state()->most_frames);
  const word caller = ((const struct spile_wider_work*)work)->kernel_caller;
  if (SPILE_PUSHED_BY_CALL != 0 || caller == 0 || work->kernel_count == 0) return 0;
  REPEAT(work->kernel_count, move_frame_up, frames + work->kernel_count * 8, 0);
  *near_word(frames + 8) = caller;
  work->kernel_count = at_most(work->kernel_count + 1, shared_state()->most_frames);
  return 0;
}

word spile_user_word(word address) {
  word value = 0;
  bpf_probe_read_user(&value, sizeof value, (const void*)address);
  return value;
}

word spile_step(ref work_ref, word rule) {
  struct spile_stack_work* work = near(work_ref);
  return spile_step_up(&work->cursor, rule, read_stack, 0);
}

// A return probe replaces a return address on the stack, and keeps it in a list, innermost first.
word spile_go_to_return(ref work_ref, word pending) {
  struct spile_stack_work* work = near(work_ref);
  work->pending_return = pending;
  work->pending_slot = pending == 0 ? (word)-1 : member(pending, shared_state()->layout.return_slot);
  return 0;
}

word spile_first_return(ref work_ref) {
  const struct spile_kernel_layout* layout = &shared_state()->layout;
  const word utask = member(bpf_get_current_task(), layout->task_utask);
  return spile_go_to_return(work_ref, utask == 0 ? 0 : member(utask, layout->utask_returns));
}

word spile_restore_return(ref work_ref) {
  struct spile_stack_work* work = near(work_ref);
  const struct spile_kernel_layout* layout = &shared_state()->layout;
  const word slot = work->cursor.sp - SPILE_PUSHED_BY_CALL;
  BOUNDED for (int step = 0; step < MOST_PENDING_RETURNS && work->pending_slot < slot; ++step) {
    spile_go_to_return(work_ref, member(work->pending_return, layout->return_next));
  }
  if (work->pending_slot == slot) work->cursor.ip = member(work->pending_return, layout->return_address);
  return 0;
}

word spile_rule_at(ref mapping_ref, word address) {
  const struct spile_mapping* mapping = near(mapping_ref);
  if (mapping->file == 0) return SPILE_RULE_NONE;
  return spile_look_up_range(((const struct spile_file_tables*)at(mapping->file))->rules,
                             address - mapping->base);
}

// It stops before the first frame whose file has no tables yet, and notes that in `trusted`.
static long next_frame(word index, const struct loop_constants* constants) {
  (void)index;
  const ref work_ref = constants->first;
  struct spile_stack_work* work = near(work_ref);
  const word address = work->cursor.ip - work->cursor.after_call;
  // Without a mapping this is the arena's start, where all is 0.
  const ref mapping_ref = find_mapping(work_ref, address);
  const struct spile_mapping* mapping = near(mapping_ref);
  if (work->user_count != 0 && !mapping->executable) return 1;
  if (mapping->identity != 0 && mapping->file == 0 && (long)work->trusted < 0) {
    work->trusted = work->user_count;
    work->number = mapping->start + mapping->identity;
    return 1;
  }
  *near_word(constants->second + work->user_count++ * 8) = work->cursor.ip;
  const word rule = spile_rule_at(mapping_ref, address);
  word* starts = near_word(frames_of(work_ref, SPILE_STARTS_LIST) + work->user_count * 8 - 8);
  starts[0] = work->cursor.sp;
  const word has_caller = spile_step(work_ref, rule);
  starts[1] = work->cursor.sp;
  if (rule == SPILE_RULE_TOO_LARGE)
    *near_word(constants->second + work->user_count++ * 8) = spile_tagged(SPILE_MISSING_FRAMES, 0);
  if (!has_caller) return 1;
  if (work->pending_slot <= work->cursor.sp - SPILE_PUSHED_BY_CALL) spile_restore_return(work_ref);
  return 0;
}

static long copy_window(word index, const struct loop_constants* copy) {
  const word offset = index * SPILE_WINDOW;
  bpf_probe_read_user(at(copy->first + offset), SPILE_WINDOW, (const void*)(copy->second + offset));
  return 0;
}

static long copy_frame(word index, const struct loop_constants* copy) {
  spile_write_word(copy->first + index * 8, spile_read_word(copy->second + index * 8));
  return 0;
}

static long restore_in_copy(word index, const struct loop_constants* constants) {
  (void)index;
  const struct spile_stack_work* work = near(constants->first);
  const struct spile_kernel_layout* layout = &shared_state()->layout;
  const struct spile_stack_notice* notice = at(constants->second);
  const word offset = work->pending_slot - notice->start;
  if (work->pending_return == 0) return 1;
  if (offset < notice->bytes && offset % 8 == 0) {
    const word address = member(work->pending_return, layout->return_address);
    spile_write_word(constants->second + sizeof *notice + notice->frames * 8 + offset, address);
  }
  spile_go_to_return(constants->first, member(work->pending_return, layout->return_next));
  return 0;
}

// The bytes from `start` to the stack's end, in whole windows.
word spile_stack_extent(ref work_ref, word start) {
  const struct spile_stack_work* work = near(work_ref);
  word bytes = member(work->mm, shared_state()->layout.mm_start_stack) - start;
  if (bytes > SPILE_MOST_STACK_BYTES && spile_find_area(work_ref, work->cursor.sp))
    bytes = work->range_end - start;
  return at_most(bytes / SPILE_WINDOW + 1, SPILE_MOST_STACK_BYTES / SPILE_WINDOW) * SPILE_WINDOW;
}

// Sends staprun what it needs to find the other frames. Gives the stack's ticket, or 0.
word spile_defer_stack(ref work_ref) {
  const struct spile_stack_work* work = near(work_ref);
  // Without a fixed place for a return address, one that a return probe has replaced cannot be put back in a
  // copy.
  if (SPILE_PUSHED_BY_CALL == 0 && work->pending_return != 0) return 0;
  const word start = (work->cursor.sp - SPILE_RED_ZONE) & -(word)SPILE_WINDOW;
  const word bytes = spile_stack_extent(work_ref, start);
  const word size = sizeof(struct spile_stack_notice) + work->user_count * 8 + bytes;
  // Half of the queue is kept for mappings, without which no stack has names.
  if (shared_state()->head - shared_state()->tail > SPILE_QUEUE_SIZE / 2) return 0;
  const ref entry = spile_reserve_notice(size);
  if (entry == 0) return 0;
  struct spile_stack_notice* notice = at(entry);
  notice->process = work->process;
  notice->ticket = __sync_fetch_and_add(&shared_state()->tickets, 1) + 1;
  notice->cursor = work->cursor;
  notice->frames = work->user_count;
  notice->start = start;
  notice->bytes = bytes;
  REPEAT(notice->frames, copy_frame, entry + sizeof *notice, frames_of(work_ref, SPILE_USER_LIST));
  REPEAT(bytes / SPILE_WINDOW, copy_window, entry + size - bytes, start);
  REPEAT(MOST_PENDING_RETURNS, restore_in_copy, work_ref, entry);
  const word ticket = notice->ticket;
  commit_notice(entry, size | SPILE_NOTICE_STACK);
  return ticket;
}

// Gives the number of frames that can be followed.
word spile_start_cursor(ref work_ref, word pc, word sp, word fp) {
  struct spile_stack_work* work = near(work_ref);
  word* saved = near(work_ref + SPILE_WORK_BUFFER);
  bpf_probe_read_kernel(saved, SPILE_SAVED_WORDS * 8,
                        (const void*)(spile_user_registers() + SPILE_SAVED_FIRST * 8));
  spile_start_at(&work->cursor, saved, pc, sp, fp);
  if (work->cursor.ip == 0) return 0;
  return spile_runs_32_bit_code(saved) ? 1 : shared_state()->most_frames;
}

word spile_user_address(void) {
  if (member(bpf_get_current_task(), shared_state()->layout.task_mm) == 0) return 0;
  return member(spile_user_registers(), SPILE_SAVED_IP * 8);
}

word spile_unwind_user(ref work_ref, word pc, word sp, word fp) {
  struct spile_stack_work* work = near(work_ref);
  if ((long)work->user_count >= 0 && work->from_own_registers && pc == 0) return 0;
  work->from_own_registers = pc == 0;
  work->user_count = work->ticket = 0;
  work->trusted = -1;
  if (!spile_enter_process(work_ref)) return 0;
  const word most = spile_start_cursor(work_ref, pc, sp, fp);
  spile_first_return(work_ref);
  REPEAT(most, next_frame, work_ref, frames_of(work_ref, SPILE_USER_LIST));
  if ((long)work->trusted < 0) return 0;

  notice_process(work_ref, work->number);
  if (shared_state()->defers && most > 1) work->ticket = spile_defer_stack(work_ref);
  spile_first_return(work_ref);
  return REPEAT(most - work->user_count, next_frame, work_ref, frames_of(work_ref, SPILE_USER_LIST));
}

word spile_frame(ref work_ref, word mode, word index) {
  const struct spile_stack_work* work = near(work_ref);
  if (!(mode & SPILE_STACK_USER)) {
    const ref first = work_ref + SPILE_WORK_FRAMES + work->kernel_first * 8;
    return index < work->kernel_count ? spile_read_word(first + index * 8) : 0;
  }
  if (index > work->trusted) __sync_fetch_and_add(&shared_state()->guessed_stacks, 1);
  return index < work->user_count ? spile_read_word(frames_of(work_ref, SPILE_USER_LIST) + index * 8) : 0;
}
