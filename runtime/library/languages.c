// Finds a process's interpreter or virtual machine, keeps the names of its functions, and writes a stack that
// has both its frames and native ones.
#include "runtime/library/arch_frames.h"
#include "runtime/library/language_library.h"

enum { RUNTIME_KEY = 1, BASE_KEY = 2, ABSENCE_KEY = 3 };
enum { HAS_NO_RUNTIME = 1, MAY_HAVE_RUNTIME = 2 };
// Every runtime has more pages of code than this. A JIT compiler's few more need no new search.
enum { PAGES_WORTH_A_SEARCH = 256 };
enum { MOST_NAME_PROBES = 32 };

// Leaves the runtime's ref in `inner`, and the verdict on a process without one in `outer`.
static long search_range(word index, const struct loop_constants* constants) {
  (void)index;
  const ref work_ref = constants->first;
  const struct spile_stack_work* work = near(work_ref);
  struct spile_language_work* state = near(constants->second);
  const word address = state->position;
  const word found = spile_find_area(work_ref, address);
  state->position = work->range_end + 1;
  if (found && area_member(work_ref, shared_state()->layout.area_flags) & AREA_EXECUTABLE) {
    const struct spile_mapping* mapping =
        near(spile_load_mapping(work_ref, work_ref + SPILE_WORK_MAPPINGS, address));
    state->base = mapping->base;
    if (mapping->file != 0) state->inner = spile_read_word(mapping->file + sizeof(struct spile_file_tables));
    if (mapping->file == 0 && mapping->identity != 0) state->outer = MAY_HAVE_RUNTIME;
  }
  return stop_if(state->inner != 0 || state->position <= address);
}

INLINE void count_unsure(word process) {
  word* count = near_word(shared_languages()->unsure + process % SPILE_UNSURE_SLOTS * 8);
  *count = (*count >> SPILE_UNSURE_SHIFT == process ? *count : process << SPILE_UNSURE_SHIFT) + 1;
}

word spile_find_runtime(ref work_ref) {
  const struct spile_stack_work* work = near(work_ref);
  const ref state_ref = language_state(work_ref);
  struct spile_language_work* state = near(state_ref);
  state->work = work_ref;
  state->count = state->is_incomplete = 0;
  *near_word(state_ref + SPILE_LANGUAGE_RUNTIME) = SPILE_NO_RUNTIME;
  if (!spile_enter_process(work_ref)) return SPILE_NO_RUNTIME;
  state->inner = recall(process_key(state_ref, RUNTIME_KEY));
  state->base = recall(process_key(state_ref, BASE_KEY));
  if (state->inner == 0 || state->base == 0) {
    const word pages = member(work->mm, shared_state()->layout.mm_code_pages) / PAGES_WORTH_A_SEARCH;
    state->hash = process_key(state_ref, ABSENCE_KEY | pages << 8 | shared_languages()->runtimes << 40);
    state->inner = 0;
    state->outer = recall(state->hash);
    if (state->outer == 0) {
      state->outer = HAS_NO_RUNTIME;
      state->position = 1;
      REPEAT(MOST_RANGES, search_range, work_ref, state_ref);
    }
    if (state->inner == 0) {
      if (remember(state->hash, state->outer) == MAY_HAVE_RUNTIME) count_unsure(work->process);
      return SPILE_NO_RUNTIME;
    }
    remember(process_key(state_ref, RUNTIME_KEY), state->inner);
    remember(process_key(state_ref, BASE_KEY), state->base);
  }
  spile_copy_words(state_ref + SPILE_LANGUAGE_RUNTIME, state->inner, sizeof(struct spile_runtime) / 8);
  return runtime_of(state_ref)->kind;
}

// A goroutine starts with the bounds of its stack.
INLINE int runs_on(word goroutine, word sp) {
  return spile_user_word(goroutine) <= sp && sp < spile_user_word(goroutine + 8);
}

// Go keeps the goroutine in a register, except in assembly, and also next to the thread pointer.
word spile_goroutine(ref work_ref) {
  const word sp = member(spile_user_registers(), SPILE_SAVED_SP * 8);
  word goroutine = member(spile_user_registers(), SAVED_GOROUTINE * 8);
  if (!runs_on(goroutine, sp)) goroutine = spile_user_word(thread_pointer() + GOROUTINE_FROM_THREAD_POINTER);
  if (!runs_on(goroutine, sp)) return 0;
  return spile_user_word(goroutine + runtime_of(language_state(work_ref))->goroutine_id);
}

// Adds a character to the name, as UTF-8 unless it is a byte of that already.
word spile_add_character(ref state_ref, word character, word is_byte) {
  struct spile_language_work* state = near(state_ref);
  word bytes = character < ' ' ? '?' : character, count = 1;
  if (character >= 0x80 && !is_byte) {
    count = character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
    const word sixes = character >> 18 | (character >> 4 & 0x3f00) | (character << 10 & 0x3f0000) |
                       (character << 24 & 0x3f000000);
    bytes = (sixes | 0x80808080) >> 8 * (4 - count) | (0xf00 >> count & 0xf0);
  }
  if (state->length + count > SPILE_LONGEST_NAME) return 0;
  *near_word(state_ref + SPILE_LANGUAGE_NAME + state->length) = bytes;
  state->length += count;
  state->hash = spile_hash_word(state->hash, bytes);
  if (character == '/') state->last_part = state->length;
  return 0;
}

static long take_character(word index, const struct loop_constants* constants) {
  (void)index;
  struct spile_language_work* state = near(constants->first);
  const word form = constants->second;
  word character = next_byte(state);
  if (form == 2 || form == 4) character |= next_byte(state) << 8;
  if (form == 4) {
    character |= next_byte(state) << 16;
    ++state->byte_at;
  }
  if (form == TEXT_OF_CLASS && character == '/') character = '.';
  spile_add_character(constants->first, character, form == TEXT_OF_BYTES || form == TEXT_OF_CLASS);
  return 0;
}

word spile_take_text(ref state_ref, word address, word count, word form) {
  read_bytes_from(near(state_ref), address);
  return REPEAT(at_most(count, SPILE_LONGEST_NAME), take_character, state_ref, form);
}

INLINE word* name_slot(word slot) { return near_word(aligned(shared_languages()->names + slot * 8, 8)); }

// Stops at the slot that has the hash or is free, and leaves it in `number`.
static long probe_name(word index, const struct loop_constants* constants) {
  struct spile_language_work* state = near(constants->first);
  state->number = (constants->second + index) % (SPILE_NAME_SLOTS - 1) + 1;
  const word entry = *name_slot(state->number);
  return stop_if(entry == 0 || entry >> 32 == constants->second >> 32);
}

// spile_copy_words would take a call more, and a handler with a loop leaves a routine five of BPF's eight.
static long copy_name_word(word index, const struct loop_constants* refs) {
  spile_write_word(refs->first + index * 8, *near_word(refs->second + SPILE_LANGUAGE_NAME + index * 8));
  return 0;
}

// Gives the slot of the name that has been gathered, or 0. `file` is the slot of a function's file, or 0.
word spile_keep_name(ref state_ref, word file) {
  const struct spile_language_work* state = near(state_ref);
  if (state->failed) return 0;
  const word hash = spile_hash_word(state->hash + state->length, file + 1);
  REPEAT(MOST_NAME_PROBES, probe_name, state_ref, hash);
  if (*name_slot(state->number) == 0) {
    const ref block = fresh_block(sizeof(struct spile_label) + (state->length / 8 + 1) * 8);
    if (block == 0) return 0;
    spile_write_word(block, state->last_part);
    spile_write_word(block + __builtin_offsetof(struct spile_label, length), state->length | *name_slot(file)
                                                                                                 << 32);
    REPEAT(state->length / 8 + 1, copy_name_word, block + sizeof(struct spile_label), state_ref);
    __sync_bool_compare_and_swap(name_slot(state->number), 0, hash >> 32 << 32 | link_to(block));
  }
  return *name_slot(state->number) >> 32 == hash >> 32 ? state->number : 0;
}

// A frame of 0 is one that could not be read. Gives whether the list has room for more.
word spile_add_frame(ref state_ref, word frame) {
  struct spile_language_work* state = near(state_ref);
  const word is_last = state->count + 1 >= spile_most_mixed_frames(shared_state()->most_frames);
  if (frame == 0 || is_last) {
    frame = spile_tagged(SPILE_MISSING_FRAMES, 0);
    state->is_incomplete = 1;
  }
  *near_word(frames_of(state->work, SPILE_LANGUAGE_LIST) + state->count * 8) = frame;
  state->count = at_most(state->count + 1, spile_most_mixed_frames(shared_state()->most_frames));
  return !is_last;
}

// Gives the next frame of the merged stack, or 0. `inner` counts the native frames and `outer` the others.
// merge_frames() in runtime/host/stacks/languages.cpp does the same.
word spile_next_mixed_frame(ref state_ref, word native_count, word keeps_anchors) {
  struct spile_language_work* state = near(state_ref);
  const word has_other = state->outer < state->count;
  const word other =
      has_other ? *near_word(frames_of(state->work, SPILE_LANGUAGE_LIST) + state->outer * 8) : 0;
  const word is_anchor = spile_tag_of(other) == SPILE_ANCHOR;
  if (state->inner >= native_count || (has_other && !is_anchor)) {
    ++state->outer;
    return is_anchor && !keeps_anchors ? 0 : other;
  }
  const word* starts = near_word(frames_of(state->work, SPILE_STARTS_LIST) + state->inner * 8);
  const word native = *near_word(frames_of(state->work, SPILE_USER_LIST) + state->inner++ * 8);
  if (!is_anchor || spile_untagged(other) < starts[0] || spile_untagged(other) >= starts[1]) return native;
  ++state->outer;
  return 0;
}

// `position` has the number of native frames, and `number` says whether to leave them out.
static long append_mixed(word index, const struct loop_constants* constants) {
  (void)index;
  struct spile_language_work* state = near(constants->first);
  if (state->inner >= state->position && state->outer >= state->count) return 1;
  word frame = spile_next_mixed_frame(constants->first, state->position, constants->second);
  if (frame == 0 || (state->number != 0 && spile_is_native(frame))) return 0;
  const word is_last = ++state->length >= spile_most_mixed_frames(shared_state()->most_frames);
  if (is_last) {
    frame = spile_tagged(SPILE_MISSING_FRAMES, 0);
    state->is_incomplete = 1;
  }
  spile_append_hex(state->work, frame);
  APPEND(state->work, " ");
  return stop_if(is_last);
}

word spile_write_mixed(ref work_ref, word mode, ref buffer, word most_bytes, word without_native) {
  const struct spile_stack_work* work = begin_text(work_ref, mode, buffer, most_bytes);
  const ref state_ref = language_state(work_ref);
  struct spile_language_work* state = near(state_ref);
  // The list of a Java stack already has its native frames.
  state->position = without_native || runtime_of(state_ref)->kind == SPILE_HOTSPOT ? 0 : work->user_count;
  state->number = without_native;
  state->inner = state->outer = state->length = 0;
  const word is_guessed = state->position != 0 && (long)work->trusted >= 0;
  const word is_deferred = is_guessed && mode & SPILE_STACK_TOKEN && work->ticket != 0;
  if (is_deferred) {
    state->position = work->trusted;
    spile_begin_token(work_ref, work->ticket, -1);
  } else if (is_guessed) {
    __sync_fetch_and_add(&shared_state()->guessed_stacks, 1);
  }
  REPEAT(MOST_TURNS, append_mixed, state_ref, is_deferred);
  if (state->is_incomplete) __sync_fetch_and_add(&shared_languages()->incomplete_stacks, 1);
  return is_deferred ? end_token(work_ref) : 0;
}
