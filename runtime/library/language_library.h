// What the files for the frames of Python and Java share. `state` is the ref of a spile_language_work.
//
// The callback that finds a frame is already the fifth of the verifier's eight nested calls, so it calls each
// step of naming the frame itself.
#pragma once

#include "runtime/library/stack_library.h"

// How a name is stored in the process. The others are the bytes of a character.
enum { TEXT_OF_BYTES = 0, TEXT_OF_CLASS = 8 };

INLINE ref language_state(ref work_ref) { return frames_of(work_ref, SPILE_LISTS); }

INLINE const struct spile_runtime* runtime_of(ref state) { return near(state + SPILE_LANGUAGE_RUNTIME); }

INLINE word thread_pointer(void) {
  return member(bpf_get_current_task(), shared_languages()->task_thread_pointer);
}

INLINE word process_key(ref state_ref, word value) {
  const struct spile_language_work* state = near(state_ref);
  const struct spile_stack_work* work = near(state->work);
  return spile_hash_word(spile_hash_word(0, work->process), value);
}

// Handlers share this cache without a lock. A pair that two of them wrote at once matches no key.
INLINE word* remembered_pair(word key) {
  return near_word(shared_languages()->remembered + key % SPILE_REMEMBERED_SLOTS * 16);
}

INLINE word recall(word key) {
  const volatile word* pair = remembered_pair(key);
  const word value = pair[1];
  return (pair[0] ^ value) == key ? value : 0;
}

INLINE word remember(word key, word value) {
  word* pair = remembered_pair(key);
  pair[0] = key ^ value;
  return pair[1] = value;
}

// Copies the start of an object in the process to a window, and gives whether it could.
INLINE int copy_object(ref window, word address, word bytes) {
  return bpf_probe_read_user(near(window), bounded(opaque(bytes), SPILE_WINDOW), (const void*)address) == 0;
}

INLINE word next_byte(struct spile_language_work* state) {
  const word address = state->byte_at++;
  if ((address & -8UL) != state->bytes_at) {
    state->bytes_at = address & -8UL;
    state->failed |= bpf_probe_read_user(&state->bytes, 8, (const void*)state->bytes_at);
  }
  return state->bytes >> address % 8 * 8 & 0xff;
}

INLINE void read_bytes_from(struct spile_language_work* state, word address) {
  state->byte_at = address;
  state->bytes_at = 1;  // no word starts there
}

INLINE void begin_name(struct spile_language_work* state) {
  state->length = state->last_part = state->hash = 0;
}

// The frame word of the function whose name has been gathered, without a line. Gives 0 after a failure.
INLINE word named_function(ref state, word tag, word file) {
  const word slot = file == 0 ? 0 : spile_keep_name(state, file);
  return slot == 0 ? 0 : spile_tagged(tag, slot << 32);
}
