// Finds the frames of a thread of HotSpot, native ones too, since its generated code has no unwind tables.
#include "runtime/library/arch_frames.h"
#include "runtime/library/language_library.h"

#if KNOWS_HOTSPOT_FRAMES

// What is the same in every version.
enum { ARRAY_LENGTH = 0, ARRAY_ITEMS = 8, MOST_HEAPS = 3, FREE_SEGMENT = 0xff, MOST_HOPS = 1 << 10 };
enum {
  PLACE_BYTES = 16,
  HAS_LINES = 1,
  LONG_LINE_ENTRY = 0xff,
  LAST_BYTE_BELOW = 192,
  MOST_NUMBER_BYTES = 5
};
enum { MOST_HALVINGS = 24, HIDDEN_METHOD = 1, NO_BYTECODE = -1 };

INLINE const struct spile_hotspot_layout* hotspot_of(ref state) { return &runtime_of(state)->hotspot; }

// Of the code blob, and of the ConstMethod, that were copied last.
INLINE word of_blob(ref state, word offset) { return *near_word(state + SPILE_LANGUAGE_FRAME + offset); }
INLINE word of_method(ref state, word offset) { return *near_word(state + SPILE_LANGUAGE_CODE + offset); }

INLINE int is_generated(const struct spile_language_work* state, word address) {
  return address - state->lowest_code < state->highest_code - state->lowest_code;
}

// A compiled method's header is longer than a window, so this reads from the process. `frame` is the blob.
word spile_blob_part(ref state_ref, word pointer, word distance) {
  const struct spile_language_work* state = near(state_ref);
  const word start = (long)pointer < 0 ? state->frame : spile_user_word(state->frame + pointer);
  return (long)distance < 0 ? start : start + (int)spile_user_word(state->frame + distance);
}

#define BLOB_PART(state, name) \
  spile_blob_part(state, hotspot_of(state)->name.pointer, hotspot_of(state)->name.distance)

// Each byte of a heap's map says how many segments to go back, and is 0 at the start of a block.
static long hop_back(word index, const struct loop_constants* constants) {
  (void)index;
  struct spile_language_work* state = near(constants->first);
  read_bytes_from(state, constants->second + state->inner);
  state->number = next_byte(state);
  state->inner -= state->number;
  return stop_if(state->number == 0 || state->number == FREE_SEGMENT);
}

word spile_blob_in_heap(ref state_ref, word heap, word address) {
  struct spile_language_work* state = near(state_ref);
  const struct spile_hotspot_layout* layout = hotspot_of(state_ref);
  state->outer = spile_user_word(heap + layout->heap_low);
  if (address < state->outer || address >= spile_user_word(heap + layout->heap_high)) return 0;
  state->shift = spile_user_word(heap + layout->heap_shift) & 63;
  state->inner = (address - state->outer) >> state->shift;
  REPEAT(MOST_HOPS, hop_back, state_ref, spile_user_word(heap + layout->heap_map));
  return state->number != 0 ? 0 : state->outer + (state->inner << state->shift) + layout->block_bytes;
}

// Copies the start of the blob that holds the address, and leaves the blob in `frame`.
INLINE int find_blob(ref state_ref, word address) {
  struct spile_language_work* state = near(state_ref);
  const word heaps = spile_user_word(state->base + hotspot_of(state_ref)->heaps);
  state->frame = 0;
  state->position = (unsigned)spile_user_word(heaps + ARRAY_LENGTH);
  state->line = spile_user_word(heaps + ARRAY_ITEMS);
  BOUNDED for (word heap = 0; heap < MOST_HEAPS && heap < state->position && state->frame == 0; ++heap) {
    state->frame = spile_blob_in_heap(state_ref, spile_user_word(state->line + heap * 8), address);
  }
  return copy_object(state_ref + SPILE_LANGUAGE_FRAME, state->frame, SPILE_WINDOW / 2);
}

// HotSpot's UNSIGNED5.
word spile_java_number(ref state_ref) {
  struct spile_language_work* state = near(state_ref);
  state->number = 0;
  BOUNDED for (word index = 0; index < MOST_NUMBER_BYTES; ++index) {
    const word byte = next_byte(state);
    state->number += (byte - hotspot_of(state_ref)->excluded_bytes) << 6 * index;
    if (byte < LAST_BYTE_BELOW) break;
  }
  return (unsigned)state->number;
}

INLINE word signed_number(ref state) {
  const word number = spile_java_number(state);
  return number >> 1 ^ -(number & 1);
}

// Narrows `inner` and `outer` to the first PcDesc at or after the offset.
static long halve_places(word index, const struct loop_constants* constants) {
  (void)index;
  struct spile_language_work* state = near(constants->first);
  if (state->inner >= state->outer) return 1;
  const word middle = state->inner + (state->outer - state->inner) / (2UL * PLACE_BYTES) * PLACE_BYTES;
  if ((int)spile_user_word(middle) < (long)constants->second) {
    state->inner = middle + PLACE_BYTES;
  } else {
    state->outer = middle;
  }
  return 0;
}

// Finds the innermost of the methods that are compiled in at an address. Gives whether it is described
// exactly, as every call is. Between those, the next description is the nearest to the truth.
word spile_find_scope(ref state_ref, word address) {
  struct spile_language_work* state = near(state_ref);
  const word offset = address - BLOB_PART(state_ref, code);
  const word end = state->outer = BLOB_PART(state_ref, places_end);
  state->inner = BLOB_PART(state_ref, places);
  REPEAT(MOST_HALVINGS, halve_places, state_ref, offset);
  const word place = state->inner < end ? spile_user_word(state->inner) : 0;
  state->scope = place >> 32;
  return (unsigned)place == offset;
}

// Moves to the method that the scope was inlined into.
word spile_read_scope(ref state_ref) {
  struct spile_language_work* state = near(state_ref);
  read_bytes_from(state, BLOB_PART(state_ref, scopes) + state->scope);
  state->scope = spile_java_number(state_ref);
  const word method = spile_java_number(state_ref);
  const word bytecode = spile_java_number(state_ref);  // one more than its index, or 0 at the method's entry
  state->bytecode = bytecode - (bytecode != 0);
  state->method = spile_user_word(BLOB_PART(state_ref, methods) + (method - 1) * 8);
  return 0;
}

INLINE word step_by(struct spile_language_work* state, word rule) { return spile_step(state->work, rule); }

// The rule for the frame in which the thread was stopped, which may be half built.
word spile_first_generated_rule(ref state_ref, word frame_words, word is_compiled) {
  const struct spile_language_work* state = near(state_ref);
  const struct spile_hotspot_layout* layout = hotspot_of(state_ref);
  const struct spile_cursor* cursor = &((const struct spile_stack_work*)near(state->work))->cursor;
  const word bare = generated_frame_rule(ONLY_RETURN_ADDRESS, 0);
  const word code = BLOB_PART(state_ref, code);
  if (is_compiled) {
    const word entry = spile_user_word(state->frame + layout->compiled_entry);
    if (cursor->ip <= (layout->entry_is_pointer ? entry : code + (unsigned short)entry)) return bare;
  }
  if (frame_words != 0) {
    const word is_in_prologue =
        (long)(cursor->ip - code) < (short)of_blob(state_ref, layout->blob_frame_complete);
    const word rule = generated_frame_rule(frame_state_at(cursor->ip, is_in_prologue), frame_words);
    if (is_generated(state, return_address_by(cursor, rule))) return rule;
  }
  return is_generated(state, return_address_by(cursor, bare)) ? bare : SPILE_FRAME_POINTER_RULE;
}

// Notes the methods of the blob's frame, if it has any, and moves to the caller.
INLINE word leave_blob(ref state_ref) {
  struct spile_language_work* state = near(state_ref);
  const struct spile_hotspot_layout* layout = hotspot_of(state_ref);
  const struct spile_cursor* cursor = &((const struct spile_stack_work*)near(state->work))->cursor;
  const word is_compiled =
      (unsigned short)of_blob(state_ref, layout->blob_header_size) == layout->compiled_header_size;
  if (is_compiled) {
    state->method = of_blob(state_ref, layout->compiled_method);
    state->bytecode = NO_BYTECODE;
    if (!spile_find_scope(state_ref, cursor->ip + !cursor->after_call) && cursor->after_call) {
      // The return address of a frame that waits to be deoptimized has been replaced, and is kept in it.
      const int kept_at = (int)spile_user_word(state->frame + layout->compiled_original_pc);
      if (!spile_find_scope(state_ref, spile_user_word(cursor->sp + kept_at)))
        spile_find_scope(state_ref, cursor->ip);
    }
  }
  const int size = (int)of_blob(state_ref, layout->blob_frame_size);
  const word frame_words = size > 0 ? size : 0;
  if (!cursor->after_call)
    return step_by(state, spile_first_generated_rule(state_ref, frame_words, is_compiled));
  return step_by(
      state, frame_words != 0 ? generated_frame_rule(WHOLE_FRAME, frame_words) : SPILE_FRAME_POINTER_RULE);
}

word spile_leave_interpreter(ref state_ref) {
  struct spile_language_work* state = near(state_ref);
  const struct spile_hotspot_layout* layout = hotspot_of(state_ref);
  struct spile_cursor* cursor = &((struct spile_stack_work*)near(state->work))->cursor;
  const word frame = frame_pointer(cursor);
  state->method = spile_user_word(frame + INTERPRETED_METHOD * 8);
  const word constant = spile_user_word(state->method + layout->method_constant);
  state->outer = (unsigned short)spile_user_word(constant + layout->constant_code_size);
  state->inner = constant + layout->constant_bytes;
  // The frame has the place of its last call. The present one is in a register.
  state->bytecode =
      cursor->after_call ? state->outer : member(spile_user_registers(), SAVED_BYTECODE * 8) - state->inner;
  if (state->bytecode >= state->outer)
    state->bytecode = spile_user_word(frame + INTERPRETED_BYTECODE * 8) - state->inner;
  if (state->bytecode >= state->outer) state->bytecode = NO_BYTECODE;
  if (!step_by(state, SPILE_FRAME_POINTER_RULE)) return 0;
  // The interpreter extends its caller's frame to hold the locals.
  cursor->sp = spile_user_word(frame + INTERPRETED_CALLERS_SP * 8);
  return 1;
}

// Each entry moves the bytecode index and the line. The nearest one at or before the bytecode wins.
static long read_line_entry(word index, const struct loop_constants* constants) {
  (void)index;
  struct spile_language_work* state = near(constants->first);
  const word byte = next_byte(state);
  if (byte == 0) return 1;
  state->position += byte == LONG_LINE_ENTRY ? signed_number(constants->first) : byte >> 3;
  state->line += byte == LONG_LINE_ENTRY ? signed_number(constants->first) : byte & 7;
  if (state->position > state->bytecode || state->position < state->best_position) return 0;
  state->best_position = state->position;
  state->best_line = state->line;
  return stop_if(state->position == state->bytecode);
}

word spile_java_line(ref state_ref, word constant) {
  struct spile_language_work* state = near(state_ref);
  const struct spile_hotspot_layout* layout = hotspot_of(state_ref);
  if (state->bytecode == (word)NO_BYTECODE || !(of_method(state_ref, layout->constant_flags) & HAS_LINES))
    return 0;
  state->position = state->line = state->best_position = state->best_line = 0;
  const word code_size = (unsigned short)of_method(state_ref, layout->constant_code_size);
  read_bytes_from(state, constant + layout->constant_bytes + code_size);
  REPEAT(code_size + 1, read_line_entry, state_ref, 0);
  return (unsigned)state->best_line;
}

// Copies the ConstMethod, and gives a key for it: HIDDEN_METHOD if Java's own traces leave it out, or 0.
word spile_java_method_key(ref state_ref) {
  struct spile_language_work* state = near(state_ref);
  const struct spile_hotspot_layout* layout = hotspot_of(state_ref);
  state->inner = spile_user_word(state->method + layout->method_constant);
  if (!copy_object(state_ref + SPILE_LANGUAGE_CODE, state->inner, layout->constant_bytes)) return 0;
  const word flags =
      spile_user_word((layout->hidden_is_in_method ? state->method : state->inner) + layout->hidden_flags);
  if (flags & layout->hidden_flag) return HIDDEN_METHOD;
  const word key =
      spile_hash_word(process_key(state_ref, state->inner), of_method(state_ref, layout->constant_pool));
  return spile_hash_word(key, of_method(state_ref, layout->constant_code_size));
}

INLINE void take_symbol(ref state_ref, word symbol, word form) {
  const struct spile_hotspot_layout* layout = hotspot_of(state_ref);
  const word length = (unsigned short)spile_user_word(symbol + layout->symbol_length);
  ((struct spile_language_work*)near(state_ref))->failed |= length == 0;
  spile_take_text(state_ref, symbol + layout->symbol_text, length, form);
}

INLINE word pool_of(ref state) { return of_method(state, hotspot_of(state)->constant_pool); }

INLINE word pool_entry(ref state, word index) {
  return spile_user_word(pool_of(state) + hotspot_of(state)->pool_bytes + index * 8);
}

// The word for the method and bytecode that were noted, or 0. `inner` is the ConstMethod.
INLINE word java_frame_word(ref state_ref, word key) {
  struct spile_language_work* state = near(state_ref);
  const struct spile_hotspot_layout* layout = hotspot_of(state_ref);
  word frame = recall(spile_hash_word(key, state->bytecode));
  if (frame != 0) return frame;
  state->failed = 0;
  frame = recall(key);
  if (frame == 0) {
    const word file = (unsigned short)spile_user_word(pool_of(state_ref) + layout->pool_file);
    begin_name(state);
    if (file != 0) take_symbol(state_ref, pool_entry(state_ref, file), TEXT_OF_BYTES);
    state->outer = spile_keep_name(state_ref, 0);
    begin_name(state);
    const word holder = spile_user_word(pool_of(state_ref) + layout->pool_class);
    take_symbol(state_ref, spile_user_word(holder + layout->class_name), TEXT_OF_CLASS);
    spile_add_character(state_ref, '.', 1);
    const word name = (unsigned short)of_method(state_ref, layout->constant_name);
    take_symbol(state_ref, pool_entry(state_ref, name), TEXT_OF_BYTES);
    frame = remember(key, named_function(state_ref, SPILE_JAVA_FRAME, state->outer));
    if (frame == 0) return 0;
  }
  frame |= spile_java_line(state_ref, state->inner);
  return state->failed ? 0 : remember(spile_hash_word(key, state->bytecode), frame);
}

// A turn names a method that was noted, or else leaves one frame.
static long next_java_frame(word index, const struct loop_constants* constants) {
  (void)index;
  const ref state_ref = constants->first, work_ref = constants->second;
  struct spile_language_work* state = near(state_ref);
  struct spile_cursor* cursor = &((struct spile_stack_work*)near(work_ref))->cursor;
  if (state->scope != 0) spile_read_scope(state_ref);
  if (state->method != 0) {
    const word key = spile_java_method_key(state_ref);
    state->method = 0;
    if (key == HIDDEN_METHOD) return 0;
    return stop_if(!spile_add_frame(state_ref, key == 0 ? 0 : java_frame_word(state_ref, key)));
  }
  if (is_generated(state, cursor->ip)) {
    const word is_interpreted = cursor->ip - state->interpreter < state->interpreter_end - state->interpreter;
    if (is_interpreted ? !spile_leave_interpreter(state_ref)
                       : !find_blob(state_ref, cursor->ip) || !leave_blob(state_ref))
      cursor->ip = 0;
    return 0;
  }
  const word address = cursor->ip - cursor->after_call;
  const ref mapping = find_mapping(work_ref, address);
  if (!((const struct spile_mapping*)near(mapping))->executable) {
    spile_add_frame(state_ref, 0);
    return 1;
  }
  if (!spile_add_frame(state_ref, cursor->ip)) return 1;
  const word rule = spile_rule_at(mapping, address);
  if (spile_step(work_ref, rule)) return 0;
  // A stack is whole if it ends where the tables say that a thread starts.
  if (rule != SPILE_RULE_LAST) spile_add_frame(state_ref, 0);
  return 1;
}

word spile_unwind_java(ref work_ref) {
  const ref state_ref = language_state(work_ref);
  struct spile_language_work* state = near(state_ref);
  const struct spile_hotspot_layout* layout = hotspot_of(state_ref);
  const word queue = spile_user_word(state->base + layout->interpreter);
  state->interpreter = spile_user_word(queue + layout->queue_buffer);
  state->interpreter_end = state->interpreter + (unsigned)spile_user_word(queue + layout->queue_limit);
  state->lowest_code = spile_user_word(state->base + layout->lowest_code);
  state->highest_code = spile_user_word(state->base + layout->highest_code);
  state->count = state->scope = state->method = 0;
  if (spile_start_cursor(work_ref, 0, 0, 0) == 0) return 0;
  return REPEAT(4 * spile_most_mixed_frames(shared_state()->most_frames), next_java_frame, state_ref,
                work_ref);
}

#else

// staprun then takes HotSpot for a runtime that it does not know, so this is never reached.
word spile_unwind_java(ref work_ref) {
  (void)work_ref;
  return 0;
}

#endif
