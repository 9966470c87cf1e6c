// What the files for stacks and symbol names share.
//
// The verifier allows eight nested calls, of which a handler takes three. That decides what is inline here.
#pragma once

#include "platform/bundle/languages.h"
#include "runtime/library/library.h"

enum { AREA_WRITABLE = 2, AREA_EXECUTABLE = 4 };  // VM_WRITE and VM_EXEC
enum { MOST_RANGES = 1 << 14 };                   // mappings, and the gaps between them

INLINE struct spile_stacks* shared_state(void) { return near(aligned(spile_arena.stacks, 8)); }

INLINE struct spile_wider_stacks* wider_state(void) { return (void*)shared_state(); }

INLINE struct spile_languages* shared_languages(void) {
  return near(aligned(spile_arena.stacks + SPILE_WINDOW, 8));
}

INLINE ref frames_of(ref work, word list) {
  return work + spile_frames_offset(list, shared_state()->most_frames);
}

INLINE word member(word object, word offset) { return spile_kernel_word(object + offset); }

INLINE word read_stack(const void* unused, word address) {
  (void)unused;
  return spile_user_word(address);
}

// Up to three characters.
#define APPEND(work, text) \
  spile_append_word(work, (text "\0\0")[0] | (text "\0\0")[1] << 8 | (text "\0\0")[2] << 16, sizeof(text) - 1)

INLINE struct spile_stack_work* begin_text(ref work_ref, word mode, ref buffer, word most_bytes) {
  struct spile_stack_work* work = near(work_ref);
  work->mode = mode;
  work->out = buffer;
  work->out_end = buffer + most_bytes;
  *near_word(buffer) = 0;
  return work;
}

INLINE word end_token(ref work) { return spile_append_word(work, SPILE_TOKEN_END, 1); }

INLINE void commit_notice(ref entry, word size_and_kind) {
  hand_over(word_at(aligned(entry, 8)), size_and_kind);
}

// Of the vm_area_struct that was last found.
INLINE word area_member(ref work, word offset) { return *near_word(work + SPILE_WORK_BUFFER + offset); }

INLINE ref seen_slot(word hash) { return shared_state()->seen + hash % SPILE_SEEN_SLOTS * 8; }

// Gives the ref of a spile_mapping, which lasts until the next call, or 0.
INLINE ref find_mapping(ref work_ref, word address) {
  const ref first = work_ref + SPILE_WORK_MAPPINGS;
  const struct spile_mapping* cached = near(first);
  for (word index = 0; index < SPILE_CACHED_MAPPINGS; ++index) {
    if (address < cached[index].end && address >= cached[index].start) return first + index * sizeof *cached;
  }
  struct spile_stack_work* work = near(work_ref);
  return spile_load_mapping(work_ref, first + work->next_victim++ % SPILE_CACHED_MAPPINGS * sizeof *cached,
                            address);
}

static __attribute__((unused)) long notice_range(word index, const struct loop_constants* constants) {
  (void)index;
  const ref work_ref = constants->first;
  struct spile_stack_work* work = near(work_ref);
  const word address = work->number;
  const word found = spile_find_area(work_ref, address);
  const word next = work->number = work->range_end + 1;
  if (found && area_member(work_ref, shared_state()->layout.area_flags) & AREA_EXECUTABLE)
    spile_load_mapping(work_ref, work_ref + SPILE_WORK_MAPPINGS, address);
  return stop_if(next <= address);
}

// Tells staprun of all the process's code, unless it was told since `reason` or the amount of code changed.
INLINE word notice_process(ref work_ref, word reason) {
  struct spile_stack_work* work = near(work_ref);
  const word pages = member(work->mm, shared_state()->layout.mm_code_pages);
  const word hash = spile_hash_word(spile_hash_word(spile_hash_word(1, work->process), pages), reason);
  if (spile_read_word(seen_slot(hash)) == hash) return 0;
  const word lost = shared_state()->lost_notices;
  work->number = 1;
  REPEAT(MOST_RANGES, notice_range, work_ref, 0);
  return shared_state()->lost_notices == lost ? spile_write_word(seen_slot(hash), hash) : 0;
}
