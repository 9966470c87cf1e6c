// Finds the Python frames of the current thread, in CPython's own structures.
#include "runtime/library/arch_frames.h"
#include "runtime/library/language_library.h"

// What is the same in every version. CPython's headers name these members.
enum { OBJECT_SIZE = 16, BYTES_TEXT = 32, STRING_STATE = 32, SHORTEST_BYTES = 48, SHORTEST_STRING = 64 };
enum { STRING_KIND_SHIFT = 2, STRING_KIND_MASK = 7, STRING_IS_ASCII = 1 << 6 };
enum { CODE_FILE = 112, CODE_QUALIFIED_NAME = 128, CODE_LINES = 136, FRAME_BYTES = 80 };
enum { FRAME_FUNCTION = 0, FUNCTION_VERSION = 128 };  // of 3.11 alone
enum { OWNED_BY_GENERATOR = 1, OWNED_BY_INTERPRETER = 3 };
// The kinds of entry in a table of lines.
enum { SAME_LINE = 10, NO_COLUMNS = 13, NO_LINE = 15, STARTS_ENTRY = 0x80, NUMBER_GOES_ON = 0x40 };
enum { MOST_THREADS = 1 << 13, NO_NUMBER = 64 };

INLINE const struct spile_python_layout* layout_of(ref state) { return &runtime_of(state)->python; }

INLINE word of_frame(ref state, word offset) { return *near_word(state + SPILE_LANGUAGE_FRAME + offset); }

INLINE word of_code(ref state, word offset) { return *near_word(state + SPILE_LANGUAGE_CODE + offset); }

// Gives the innermost frame of a PyThreadState, if that is the current thread's.
word spile_frame_of_thread(ref state_ref, word thread, word id) {
  struct spile_language_work* state = near(state_ref);
  const struct spile_python_layout* layout = layout_of(state_ref);
  if (thread == 0 || id - spile_user_word(thread + layout->thread_id) > MOST_BYTES_FROM_PTHREAD) return 0;
  state->c_frame = spile_user_word(thread + layout->thread_frame);
  return layout->has_c_frames ? spile_user_word(state->c_frame + layout->c_frame_current) : state->c_frame;
}

// `outer` is the next interpreter, and `inner` a thread of the one before it.
static long try_thread(word index, const struct loop_constants* constants) {
  (void)index;
  struct spile_language_work* state = near(constants->first);
  const struct spile_python_layout* layout = layout_of(constants->first);
  if (state->inner != 0) {
    state->inner = spile_user_word(state->inner + layout->thread_next);
  } else if (state->outer != 0) {
    state->inner = spile_user_word(state->outer + layout->interpreter_threads);
    state->outer = spile_user_word(state->outer + layout->interpreter_next);
  } else {
    return 1;
  }
  state->frame = spile_frame_of_thread(constants->first, state->inner, constants->second);
  return stop_if(state->frame != 0);
}

// CPython knows a thread by pthread_self(), which the thread pointer leads to.
word spile_python_frame(ref work_ref) {
  const ref state_ref = language_state(work_ref);
  struct spile_language_work* state = near(state_ref);
  const word id = thread_pointer();
  state->frame = spile_frame_of_thread(state_ref, recall(process_key(state_ref, id)), id);
  if (state->frame != 0) return state->frame;
  state->inner = 0;
  state->outer = spile_user_word(state->base + layout_of(state_ref)->first_interpreter);
  REPEAT(MOST_THREADS, try_thread, state_ref, id);
  if (state->frame != 0) remember(process_key(state_ref, id), state->inner);
  return state->frame;
}

// Adds the start of a string or bytes object to the hash.
word spile_hash_object(ref state_ref, word hash, word address, word bytes) {
  word* object = near_word(state_ref + SPILE_LANGUAGE_NAME);
  object[6] = object[7] = 0;
  copy_object(state_ref + SPILE_LANGUAGE_NAME, address, bytes);
  for (int index = OBJECT_SIZE / 8; index < SHORTEST_STRING / 8; ++index)
    hash = SPILE_HASH_PRODUCT(hash, object[index]);
  return spile_hash_word(hash, address);
}

// A code object may be freed, and its address given to another. From 3.12, each has a number of its own.
word spile_python_code_key(ref state, word code) {
  const struct spile_python_layout* layout = layout_of(state);
  word key = spile_hash_word(process_key(state, code), (unsigned)of_code(state, layout->code_first_line));
  if (layout->code_version != 0) return spile_hash_word(key, (unsigned)of_code(state, layout->code_version));
  // 3.11 numbers a function once it is called often, and anew when it is given other code. So all the code
  // objects that run under one number were alive together, at different addresses.
  const unsigned version = spile_user_word(of_frame(state, FRAME_FUNCTION) + FUNCTION_VERSION);
  if (version != 0) return spile_hash_word(key, version);
  key = spile_hash_object(state, key, of_code(state, CODE_QUALIFIED_NAME), SHORTEST_STRING);
  // A name cannot change while this thread's frames hold it, and a caller is mostly in the same file.
  struct spile_language_work* work = near(state);
  const word file = of_code(state, CODE_FILE);
  if (work->last_file != file) work->last_file_hash = spile_hash_object(state, 0, file, SHORTEST_STRING);
  work->last_file = file;
  key = spile_hash_word(key, work->last_file_hash);
  return spile_hash_object(state, key, of_code(state, CODE_LINES), SHORTEST_BYTES);
}

INLINE void take_string(ref state_ref, word string) {
  struct spile_language_work* state = near(state_ref);
  const struct spile_python_layout* layout = layout_of(state_ref);
  const word flags = spile_user_word(string + STRING_STATE);
  begin_name(state);
  state->failed |= flags == 0;
  spile_take_text(state_ref, string + (flags & STRING_IS_ASCII ? layout->ascii_text : layout->compact_text),
                  spile_user_word(string + OBJECT_SIZE), flags >> STRING_KIND_SHIFT & STRING_KIND_MASK);
}

// An entry's first byte gives its kind and the instructions that it covers. For two kinds, a number of six
// bits a byte follows, which moves the line. Objects/locations.md in CPython describes the table.
static long read_line_byte(word index, const struct loop_constants* constants) {
  (void)index;
  struct spile_language_work* state = near(constants->first);
  const word byte = next_byte(state);
  if (byte & STARTS_ENTRY) {
    if (state->position > constants->second) return 1;
    const word kind = byte >> 3 & 0xf;
    state->position += (byte & 7) + 1;
    state->best_line = kind != NO_LINE;
    state->number = 0;
    state->shift = kind >= NO_COLUMNS ? 0 : NO_NUMBER;
    if (kind >= SAME_LINE && kind < NO_COLUMNS) state->line += kind - SAME_LINE;
  } else if (state->shift < NO_NUMBER) {
    state->number |= (byte & (NUMBER_GOES_ON - 1)) << state->shift;
    state->shift += 6;
    if (byte & NUMBER_GOES_ON) return 0;
    state->line += state->number & 1 ? -(state->number >> 1) : state->number >> 1;
    state->shift = NO_NUMBER;
  }
  return 0;
}

// Gives 0 for an instruction that has no line.
word spile_python_line(ref state_ref, word instruction) {
  struct spile_language_work* state = near(state_ref);
  const word table = of_code(state_ref, CODE_LINES);
  state->line = (unsigned)of_code(state_ref, layout_of(state_ref)->code_first_line);
  if ((long)instruction < 0) return state->line;
  state->position = state->best_line = 0;
  read_bytes_from(state, table + BYTES_TEXT);
  REPEAT(at_most(spile_user_word(table + OBJECT_SIZE), MOST_TURNS), read_line_byte, state_ref, instruction);
  return state->best_line ? (unsigned)state->line : 0;
}

// The word for an instruction of the code object that has been copied, or 0.
INLINE word frame_word(ref state_ref, word key, word instruction) {
  struct spile_language_work* state = near(state_ref);
  word frame = recall(spile_hash_word(key, instruction));
  if (frame != 0) return frame;
  state->failed = 0;
  frame = recall(key);
  if (frame == 0) {
    take_string(state_ref, of_code(state_ref, CODE_FILE));
    state->outer = spile_keep_name(state_ref, 0);
    take_string(state_ref, of_code(state_ref, CODE_QUALIFIED_NAME));
    frame = remember(key, named_function(state_ref, SPILE_PYTHON_FRAME, state->outer));
    if (frame == 0) return 0;
  }
  frame |= spile_python_line(state_ref, instruction);
  return state->failed ? 0 : remember(spile_hash_word(key, instruction), frame);
}

// Each call of the interpreter's loop runs a group of frames. Its anchor is known only after them.
word spile_begin_group(ref state_ref, word last_anchor) {
  struct spile_language_work* state = near(state_ref);
  const struct spile_python_layout* layout = layout_of(state_ref);
  if (state->count != 0)
    *near_word(frames_of(state->work, SPILE_LANGUAGE_LIST) + state->anchor * 8) |=
        spile_untagged(last_anchor);
  if (layout->c_frame_previous != 0) {
    if (state->count != 0) state->c_frame = spile_user_word(state->c_frame + layout->c_frame_previous);
    const word outer = spile_user_word(state->c_frame + layout->c_frame_previous);
    state->outer_frame = spile_user_word(outer + layout->c_frame_current);
  }
  // A loop that has no frame yet stays a native frame.
  if (state->count == state->anchor + 1) --state->count;
  state->anchor = state->count;
  return state->frame != 0 && spile_add_frame(state_ref, spile_tagged(SPILE_ANCHOR, 0));
}

static long next_python_frame(word index, const struct loop_constants* constants) {
  const ref state_ref = constants->first;
  struct spile_language_work* state = near(state_ref);
  const struct spile_python_layout* layout = layout_of(state_ref);
  if (!copy_object(state_ref + SPILE_LANGUAGE_FRAME, state->frame, FRAME_BYTES)) goto unreadable;
  state->inner = state->frame;
  state->frame = of_frame(state_ref, layout->frame_previous);
  if ((unsigned char)of_frame(state_ref, layout->frame_owner) >= OWNED_BY_INTERPRETER)
    return stop_if(!spile_begin_group(state_ref, state->inner));

  const word code = of_frame(state_ref, layout->frame_code) & -8UL;  // from 3.14, the low bits are flags
  if (!copy_object(state_ref + SPILE_LANGUAGE_CODE, code, layout->code_bytes)) goto unreadable;
  const long instruction =
      (long)(of_frame(state_ref, layout->frame_instruction) - code - layout->code_bytes) >> 1;
  if ((word)instruction + 1 > of_code(state_ref, OBJECT_SIZE) + 1) goto unreadable;
  // Python does not show a frame that is still being set up. One that is just about to start is shown here.
  if (instruction + (index == 0) >= (int)of_code(state_ref, layout->code_first_traceable) ||
      (unsigned char)of_frame(state_ref, layout->frame_owner) == OWNED_BY_GENERATOR) {
    const word key = spile_python_code_key(state_ref, code);
    if (!spile_add_frame(state_ref, frame_word(state_ref, key, instruction))) return 1;
  }
  if (state->frame != state->outer_frame) return 0;
  return stop_if(!spile_begin_group(state_ref, state->c_frame));

unreadable:
  spile_add_frame(state_ref, 0);
  return 1;
}

word spile_unwind_python(ref work_ref) {
  const ref state_ref = language_state(work_ref);
  struct spile_language_work* state = near(state_ref);
  state->count = state->anchor = state->outer_frame = state->last_file = 0;
  if (!spile_begin_group(state_ref, 0)) return 0;
  return REPEAT(2 * spile_most_mixed_frames(shared_state()->most_frames), next_python_frame, state_ref, 0);
}
