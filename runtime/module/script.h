// What a script's generated C uses and defines. It needs none of the kernel's headers, which would take
// longer to compile than the script. A string is a ref; platform/bundle/arena.h explains both.
#pragma once

#include "runtime/library/arch.h"
#include "runtime/library/routines.h"
#include "runtime/module/services.h"

#define SPILE_PARAMETERS_0 void
#define SPILE_PARAMETERS_1 spile_word
#define SPILE_PARAMETERS_2 SPILE_PARAMETERS_1, spile_word
#define SPILE_PARAMETERS_3 SPILE_PARAMETERS_2, spile_word
#define SPILE_PARAMETERS_4 SPILE_PARAMETERS_3, spile_word
#define SPILE_PARAMETERS_5 SPILE_PARAMETERS_4, spile_word
#define SPILE_DECLARE(name, count) spile_word spile_##name(SPILE_PARAMETERS_##count);
SPILE_ROUTINES(SPILE_DECLARE)

// What a step of a function gives, beside a spile_outcome, when its callee must run first.
enum { SPILE_CALLING = SPILE_SKIPPED + 1 };

struct spile_run;

struct spile_handler {
  int (*body)(struct spile_run* run);  // gives a spile_outcome
  spile_word counters, position;
  long actions;  // that one run may take
  int is_timed;  // for overload protection
};

// The text that passes between a file and its handler.
struct spile_file_text {
  char* value;  // $value, with room for the longest string and a word
  char* bytes;  // what a reader will get; null if staprun offers the file
  spile_word size, capacity;
};

// One run of a handler.
struct spile_run {
  const struct spile_handler* handler;
  spile_word site;
  struct spile_registers* registers;  // all 0 where the event has none
  const long* arguments;              // of a tracepoint
  struct spile_file_text* file;       // of a file's handler, or null
  int may_sleep;

  spile_word slot;
  spile_word* lock;               // that it holds
  unsigned long interrupt_flags;  // from before it took the lock
  spile_word banks;
  long actions_left, depth;
  spile_word turns;  // of all loops
  long result;       // of the last call
  spile_word callee;
  int callee_outcome;
  int passes_on;  // embedded C used STAP_NEXT
};

// An ir::FaultText, with refs.
struct spile_fault_text {
  spile_word before, format, after;
  int can_catch;
};

// Offsets are from the start of a slot.
struct spile_script {
  const struct spile_handler* handlers;
  unsigned handler_count;
  spile_word longest_string;
  spile_word stage_size;
  spile_word message;      // the offset of the text of a raised fault
  spile_word context;      // the offset of embedded C's CONTEXT
  spile_word text_format;  // the index of "%s"
  int prints_to_files;
  const struct spile_fault_text* fault_texts;
};
extern const struct spile_script spile_script;

SPILE_INLINE struct spile_slot* spile_slot_of(const struct spile_run* run) { return spile_near(run->slot); }
SPILE_INLINE long* spile_integer(spile_word place) { return spile_at(place); }
SPILE_INLINE long* spile_near_integer(spile_word place) { return spile_near(place); }
SPILE_INLINE spile_word spile_writer(const struct spile_run* run) {
  return run->slot + __builtin_offsetof(struct spile_slot, writer);
}

SPILE_INLINE long spile_quotient(long left, long right) { return right == -1 ? -left : left / right; }
SPILE_INLINE long spile_remainder(long left, long right) { return right == -1 ? 0 : left % right; }

// Keys and the items of records are packed alike. Each of these gives the place after what it wrote.
SPILE_INLINE spile_word spile_pack_integer(spile_word place, long value) {
  *spile_near_integer(place) = value;
  return place + sizeof value;
}
SPILE_INLINE spile_word spile_pack_string(spile_word place, spile_word string) {
  return place + spile_string_copy(place, string);
}
spile_word spile_pack_text(spile_word place, const char* text, spile_word most);
// `to` must have room for whole words. Gives the bytes that it took.
spile_word spile_copy_text(char* to, const char* text, spile_word most);

// Arrays. A key lies between `key` and `end`.
SPILE_INLINE spile_word spile_find(spile_word table, spile_word key, spile_word end) {
  return spile_table_find(table, key, (end - key) / sizeof(spile_word));
}
SPILE_INLINE spile_word spile_insert(spile_word table, spile_word key, spile_word end) {
  return spile_table_insert(table, key, (end - key) / sizeof(spile_word));
}
SPILE_INLINE spile_word spile_first(spile_word table) {
  return ((struct spile_table*)spile_near(table))->first;
}
SPILE_INLINE spile_word spile_next(spile_word cursor) {
  return ((struct spile_element*)spile_at(cursor))->next * sizeof(spile_word);
}
SPILE_INLINE spile_word spile_cell(spile_word cursor) { return cursor + sizeof(struct spile_element); }

// calls.c: output, faults and calls.
spile_word spile_begin_item(struct spile_run* run, spile_word item, spile_word most_bytes);
SPILE_INLINE void spile_end_item(struct spile_run* run, spile_word end) {
  spile_slot_of(run)->staged = end - run->slot - sizeof(struct spile_slot);
}
// For ir::Stream::file. Gives 0, or raises a fault.
int spile_print_to_file(struct spile_run* run, spile_word position, spile_word string);
// `kind` is an ir::Fault. All three give SPILE_FAULTED.
int spile_fault(struct spile_run* run, int kind, spile_word position, long value);
int spile_raise(struct spile_run* run, spile_word position, spile_word message);
int spile_raise_text(struct spile_run* run, spile_word position, const char* message);
void spile_move_fault(struct spile_run* run, spile_word position);
int spile_can_catch(const struct spile_run* run);
void spile_put_fault(struct spile_run* run);
long spile_argument(const struct spile_run* run, unsigned index);

// A function that recurses keeps its state in its frame and runs in steps, which spares the kernel's stack.
struct spile_frame {
  int (*step)(struct spile_run* run, spile_word frame);
  spile_word caller;
  spile_word resumption;  // which call it returns from; 0 at its start
};
int spile_run_steps(struct spile_run* run, spile_word frame);

// run.c
int spile_try_lock(struct spile_run* run, spile_word lock);
int spile_must_stop(struct spile_run* run);
// For each turn of a loop: the tapset's are not charged as actions, and some runs have no limit on those.
SPILE_INLINE int spile_has_run_away(struct spile_run* run) {
  return __builtin_expect(++run->turns % 65536 == 0, 0) && spile_must_stop(run);
}

// stacks.c. `work` is the ref of a spile_stack_work.
void spile_forget_stacks(spile_word work);
void spile_unwind_kernel(const struct spile_run* run, spile_word work, long adjustment, long has_glue,
                         long caller);

// memory.c. Each gives 0, or raises a fault at `position`.
int spile_load(struct spile_run* run, spile_word position, int user, long address, int size);
int spile_load_text(struct spile_run* run, spile_word position, int user, long address, long most,
                    spile_word to);
int spile_store(struct spile_run* run, spile_word position, int user, long address, int size, long value);
