// What handlers and staprun share for the frames of Python and Java. This header is C, for both sides.
//
// staprun describes each interpreter or virtual machine that it finds in a file. A handler reads the names of
// functions from the process itself, and keeps them in the arena, so that they outlast the process.
#pragma once

#include "platform/bundle/stacks.h"

// A stack is a list of words. The top byte of one that is no address says what it is.
enum spile_frame_tag {
  SPILE_PYTHON_FRAME = 0x70,  // a slot of spile_languages.names in the upper half, and a line or 0 below it
  SPILE_JAVA_FRAME = 0x71,    // likewise
  // An address on the stack. The Python frames that follow take the place of the native frame that holds it.
  SPILE_ANCHOR = 0x7e,
  SPILE_MISSING_FRAMES = 0x7f,
};

static inline spile_word spile_tag_of(spile_word frame) { return frame >> 56; }

static inline spile_word spile_tagged(spile_word tag, spile_word value) { return tag << 56 | value; }

static inline spile_word spile_untagged(spile_word frame) { return frame << 8 >> 8; }

static inline int spile_is_native(spile_word frame) { return frame >> 60 != SPILE_PYTHON_FRAME >> 4; }

enum {
  SPILE_NAME_SLOTS = 1 << 17,
  SPILE_REMEMBERED_SLOTS = 1 << 14,
  SPILE_UNSURE_SLOTS = 1 << 12,
  SPILE_UNSURE_SHIFT = 24,
  SPILE_LONGEST_NAME = 1000,
};

static inline spile_word spile_name_slot(spile_word frame) { return (frame >> 32) % SPILE_NAME_SLOTS; }

// It lies one window after the spile_stacks.
struct spile_languages {
  // The ref of SPILE_NAME_SLOTS words: half of a hash, above a link to a spile_label. A function's label is
  // owned by its file's.
  spile_word names;
  spile_word remembered;  // the ref of SPILE_REMEMBERED_SLOTS pairs: a key xor its value, and the value
  // The ref of SPILE_UNSURE_SLOTS words: a process, above the count of its stacks that were taken while some
  // of its files were not loaded.
  spile_word unsure;
  spile_word runtimes;  // how many staprun has described
  spile_word incomplete_stacks;
  spile_word task_thread_pointer;  // an offset in task_struct
};

enum spile_runtime_kind { SPILE_NO_RUNTIME = 0, SPILE_CPYTHON = 1, SPILE_HOTSPOT = 2, SPILE_GO = 3 };

// Offsets of members. A `long` is a variable's distance from the base of its file's mapped code.
struct spile_python_layout {
  long first_interpreter;
  unsigned interpreter_next, interpreter_threads;
  unsigned thread_next, thread_id;
  unsigned thread_frame;  // before 3.13, it leads to a _PyCFrame
  unsigned has_c_frames, c_frame_current;
  unsigned c_frame_previous;  // only in 3.11, which puts no frames of its own on the native stack
  unsigned frame_code, frame_previous, frame_instruction, frame_owner;
  unsigned code_version;  // 0 in 3.11
  unsigned code_first_line, code_first_traceable, code_bytes;
  unsigned ascii_text, compact_text;
};

// An address: that of the code blob, or the one in its member `pointer`, plus its member `distance`.
struct spile_blob_part {
  short pointer, distance;  // negative for none
};

struct spile_hotspot_layout {
  long heaps, lowest_code, highest_code, interpreter;
  unsigned short queue_buffer, queue_limit;
  unsigned short heap_low, heap_high, heap_map, heap_shift, block_bytes;
  unsigned short blob_header_size, blob_frame_size, blob_frame_complete, compiled_header_size;
  unsigned short compiled_method, compiled_original_pc;
  unsigned short compiled_entry, entry_is_pointer;  // otherwise it is a distance from the code's start
  struct spile_blob_part code, places, places_end, scopes, methods;
  unsigned short method_constant;
  unsigned short hidden_flags, hidden_flag, hidden_is_in_method;
  unsigned short constant_pool, constant_flags, constant_code_size, constant_name, constant_bytes;
  unsigned short pool_class, pool_file, pool_bytes, class_name;
  unsigned short symbol_length, symbol_text;
  unsigned short excluded_bytes;  // from Java 20, compressed numbers hold no zero
};

// A spile_file_tables is followed by a word, which is the ref of this or 0.
struct spile_runtime {
  spile_word kind;
  struct spile_python_layout python;
  struct spile_hotspot_layout hotspot;
  spile_word goroutine_id;  // an offset in Go's `g`
};

// In the scratch slot of a handler that uses stacks, after its lists of frames.
struct spile_language_work {
  spile_word work;  // the ref of the spile_stack_work
  spile_word base;  // of the mapping of the runtime's code
  spile_word count, is_incomplete;
  spile_word failed;                    // whether a read has, since this was cleared
  spile_word byte_at, bytes_at, bytes;  // the next byte's address, and the word that was read last
  spile_word length, last_part, hash;   // of the name that is being gathered
  spile_word position, line, number, shift, best_position, best_line;         // in a table of lines
  spile_word outer, inner;                                                    // where a search stands
  spile_word frame, c_frame, outer_frame, anchor, last_file, last_file_hash;  // Python's
  spile_word lowest_code, highest_code, interpreter, interpreter_end;         // HotSpot's
  spile_word scope, method, bytecode;
};

// What follows the spile_language_work.
enum {
  SPILE_LANGUAGE_RUNTIME = SPILE_WINDOW,
  SPILE_LANGUAGE_FRAME = 2 * SPILE_WINDOW,
  SPILE_LANGUAGE_CODE = 3 * SPILE_WINDOW,
  SPILE_LANGUAGE_NAME = 4 * SPILE_WINDOW,
  SPILE_LANGUAGE_BYTES = 8 * SPILE_WINDOW,
};

// A stack with the frames of a language may be twice as deep as another, so some lists take two places.
enum spile_list {
  SPILE_KERNEL_LIST = 0,
  SPILE_USER_LIST = 1,
  SPILE_PARSED_LIST = 2,
  SPILE_STARTS_LIST = 4,  // where on the stack each frame of the user's list starts
  SPILE_LANGUAGE_LIST = 5,
  SPILE_LISTS = 7,
};

static inline spile_word spile_most_mixed_frames(spile_word most_frames) { return 2 * most_frames; }
