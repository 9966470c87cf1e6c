// Filling, copying and measuring for lifted C. Its variables have any size and alignment, so these work a
// window at a time, and never touch a byte beyond those that they are asked for.
#include "runtime/library/library.h"

enum { WINDOW_TEXT = SPILE_WINDOW - 1 };  // the characters that fit before a NUL

// As with loop_constants, a callback only reads this.
struct transfer {
  word to, from, count, user;
};

INLINE long read_bytes(void* to, word count, word from, word user) {
  return user ? bpf_probe_read_user(to, count, (const void*)from)
              : bpf_probe_read_kernel(to, count, (const void*)from);
}

word spile_copy_window(ref to, word from, word count, word user) {
  return read_bytes(near(to), bounded(opaque(count), SPILE_WINDOW), from, user) != 0;
}

static long copy_next_window(word index, const struct transfer* copy) {
  const word done = index * SPILE_WINDOW;
  const word count = done < copy->count ? at_most(copy->count - done, SPILE_WINDOW) : 0;
  return stop_if(count != 0 && spile_copy_window(copy->to + done, copy->from + done, count, copy->user));
}

word spile_copy_memory(ref to, word from, word count, word user) {
  if (count == 0) return 0;
  if (count <= SPILE_WINDOW) return spile_copy_window(to, from, count, user);
  struct transfer copy = {to, from, count, user};
  // One turn more, so that a failure in the last window differs from none.
  const word windows = (count + SPILE_WINDOW - 1) / SPILE_WINDOW;
  return (word)bpf_loop(windows + 1, copy_next_window, &copy, 0) <= windows;
}

static long clear_window(word index, const struct loop_constants* area) {
  const word done = index * SPILE_WINDOW;
  const word count = bounded(opaque(at_most(area->second - done, SPILE_WINDOW)), SPILE_WINDOW);
  bpf_probe_read_kernel(near(area->first + done), count, spile_arena.nothing);
  return 0;
}

static long fill_byte(word index, const struct loop_constants* fill) {
  *(char*)near(fill->first + index) = (char)fill->second;
  return 0;
}

word spile_fill_memory(ref to, word byte, word count) {
  if (byte != 0) return REPEAT(count, fill_byte, to, byte);
  return REPEAT((count + SPILE_WINDOW - 1) / SPILE_WINDOW, clear_window, to, count);
}

word spile_text_in_window(ref scratch, word from, word most, word user) {
  char* buffer = near(scratch);
  most = bounded(opaque(at_most(most, WINDOW_TEXT)), WINDOW_TEXT);
  long size = user ? bpf_probe_read_user_str(buffer, most + 1, (const void*)from)
                   : bpf_probe_read_kernel_str(buffer, most + 1, (const void*)from);
  if (size < 0) {
    // That took one byte too many, which fails when unterminated text ends with its page.
    if (read_bytes(buffer, most, from, user) != 0) return -1;
    size = bpf_probe_read_kernel_str(buffer, most + 1, buffer);
  }
  // The size counts the NUL, except that of an empty user string.
  return size > 0 ? size - 1 : 0;
}

static long text_ends_in_window(word index, const struct transfer* text) {
  const word done = (index + 1) * WINDOW_TEXT;
  return stop_if(spile_text_in_window(text->to, text->from + done, text->count - done, text->user) !=
                 WINDOW_TEXT);
}

word spile_text_length(ref scratch, word from, word most, word user) {
  if (most == 0) return 0;
  const word first = spile_text_in_window(scratch, from, most, user);
  if (first != WINDOW_TEXT) return first;
  struct transfer text = {scratch, from, most, user};
  const word done = WINDOW_TEXT * (word)bpf_loop(MOST_TURNS, text_ends_in_window, &text, 0);
  if (done == most) return done;
  const word last = spile_text_in_window(scratch, from + done, most - done, user);
  return (long)last < 0 ? last : done + last;
}
