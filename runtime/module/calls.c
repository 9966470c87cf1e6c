// The parts of script.h that need no kernel: output, faults and calls.
#include "runtime/module/script.h"

enum { RAISED = 0, FAULT_KIND_MASK = 0xff };  // of ir::Fault

spile_word spile_copy_text(char* to, const char* text, spile_word most) {
  spile_word length = 0;
  for (; length < most && text[length] != '\0'; ++length) to[length] = text[length];
  const spile_word size = (length / sizeof(spile_word) + 1) * sizeof(spile_word);
  for (; length < size; ++length) to[length] = '\0';
  return size;
}

spile_word spile_pack_text(spile_word place, const char* text, spile_word most) {
  return place + spile_copy_text(spile_near(place), text, most);
}

int spile_print_to_file(struct spile_run* run, spile_word position, spile_word string) {
  struct spile_file_text* file = run->file;
  if (!file || !file->bytes) return 0;
  const spile_word length = spile_string_length(string);
  if (length > file->capacity - file->size)
    return spile_raise_text(run, position, "the file's text is too long");
  __builtin_memcpy(file->bytes + file->size, spile_near(string), length);
  file->size += length;
  return 0;
}

spile_word spile_begin_item(struct spile_run* run, spile_word item, spile_word most_bytes) {
  const struct spile_slot* slot = spile_slot_of(run);
  if (slot->staged + most_bytes > spile_script.stage_size)
    spile_send(run->slot, run->handler->counters, SPILE_RECORD_UNFINISHED);
  return spile_pack_integer(run->slot + sizeof *slot + slot->staged, (long)item);
}

int spile_fault(struct spile_run* run, int kind, spile_word position, long value) {
  struct spile_slot* slot = spile_slot_of(run);
  slot->fault = position << SPILE_FAULT_POSITION_SHIFT | kind;
  slot->fault_value = value;
  return SPILE_FAULTED;
}

int spile_raise(struct spile_run* run, spile_word position, spile_word message) {
  spile_string_copy(run->slot + spile_script.message, message);
  return spile_fault(run, RAISED, position, 0);
}

int spile_raise_text(struct spile_run* run, spile_word position, const char* message) {
  spile_pack_text(run->slot + spile_script.message, message, spile_script.longest_string);
  return spile_fault(run, RAISED, position, 0);
}

void spile_move_fault(struct spile_run* run, spile_word position) {
  const struct spile_slot* slot = spile_slot_of(run);
  spile_fault(run, slot->fault & FAULT_KIND_MASK, position, slot->fault_value);
}

int spile_can_catch(const struct spile_run* run) {
  return spile_script.fault_texts[spile_slot_of(run)->fault & FAULT_KIND_MASK].can_catch;
}

static void put_whole(spile_word writer, spile_word string) {
  spile_put_bytes(writer, string, spile_string_length(string));
}

void spile_put_fault(struct spile_run* run) {
  const struct spile_slot* slot = spile_slot_of(run);
  const spile_word writer = spile_writer(run);
  const spile_word kind = slot->fault & FAULT_KIND_MASK;
  const struct spile_fault_text* text = &spile_script.fault_texts[kind];
  put_whole(writer, kind == RAISED ? run->slot + spile_script.message : text->before);
  if (text->format != 0) spile_put_number(writer, slot->fault_value, text->format, -1, -1);
  put_whole(writer, text->after);
}

long spile_argument(const struct spile_run* run, unsigned index) {
  return run->arguments ? run->arguments[index] : spile_passed_argument(run->registers, index);
}

int spile_run_steps(struct spile_run* run, spile_word frame) {
  const spile_word first = frame;
  for (;;) {
    const struct spile_frame* header = spile_near(frame);
    const int outcome = header->step(run, frame);
    if (outcome == SPILE_CALLING) {
      ((struct spile_frame*)spile_near(run->callee))->caller = frame;
      frame = run->callee;
    } else if (frame == first) {
      return outcome;
    } else {
      run->callee_outcome = outcome;
      frame = header->caller;
    }
  }
}
