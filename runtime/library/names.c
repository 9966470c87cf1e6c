// Writes stacks and symbol names, or tokens for them. The text is that of runtime/host/stacks/styles.cpp.
//
// It does without format.c, whose calls nest deeper than the verifier would allow from here.
#include "runtime/library/stack_library.h"

INLINE word style_of(const struct spile_stack_work* work) { return work->mode & SPILE_STYLE_MASK; }

word spile_append_word(ref work_ref, word bytes, word count) {
  struct spile_stack_work* work = near(work_ref);
  *near_word(work->out) = bytes;
  work->out = at_most(work->out + count, work->out_end);
  *near_word(work->out) = 0;
  return 0;
}

INLINE word eight_digits(word half) {
  half = (half | half << 16) & 0x0000ffff0000ffffUL;
  half = (half | half << 8) & 0x00ff00ff00ff00ffUL;
  half = __builtin_bswap64((half | half << 4) & 0x0f0f0f0f0f0f0f0fUL);
  const word letters = (half + 0x0606060606060606UL) >> 4 & 0x0101010101010101UL;
  return half + 0x3030303030303030UL + letters * ('a' - '0' - 10);
}

word spile_append_hex(ref work_ref, word number) {
  struct spile_stack_work* work = near(work_ref);
  const word digits = spile_log2(number | 1) / 4 + 1;
  if (work->out + SPILE_ADDRESS_BYTES > work->out_end) return work->out_end = work->out;
  number <<= 64 - 4 * digits;
  char* out = near(work->out);
  *(word*)out = '0' | 'x' << 8;
  *(word*)(out + 2) = eight_digits(number >> 32);
  *(word*)(out + 10) = eight_digits(number & 0xffffffff);
  work->out += 2 + digits;
  *near_word(work->out) = 0;
  return 0;
}

static long append_next_word(word index, const struct loop_constants* text) {
  const struct spile_stack_work* work = near(text->first);
  const word bytes = *word_at(text->second + index * 8);
  *near_word(work->out + index * 8) = bytes;
  return 0;
}

word spile_append_bytes(ref work_ref, ref from, word count) {
  struct spile_stack_work* work = near(work_ref);
  count = at_most(count, work->out_end - work->out);
  REPEAT((count + 7) / 8, append_next_word, work_ref, from);
  work->out += count;
  *near_word(work->out) = 0;
  return 0;
}

INLINE const struct spile_label* label_at(ref label) { return at(label); }

INLINE void append_label(ref work, ref label, word skipped) {
  spile_append_bytes(work, label + sizeof(struct spile_label) + skipped, label_at(label)->length - skipped);
}

word spile_begin_token(ref work_ref, word ticket, word most) {
  const struct spile_stack_work* work = near(work_ref);
  spile_append_word(work_ref, shared_state()->marker, 8);
  spile_append_hex(work_ref, work->mode);
  APPEND(work_ref, " ");
  spile_append_hex(work_ref, work->mode & SPILE_STACK_USER ? work->process : 0);
  APPEND(work_ref, " ");
  spile_append_hex(work_ref, ticket);
  APPEND(work_ref, " ");
  spile_append_hex(work_ref, most);
  return APPEND(work_ref, " ");
}

// The symbol or line that covers the place's key less `back`.
INLINE ref label_before(ref work_ref, word back) {
  const struct spile_stack_work* work = near(work_ref);
  const struct spile_place* place = near(work_ref + SPILE_WORK_PLACE);
  const struct spile_file_tables* file = at(place->file);
  const word table = style_of(work) >= SPILE_STYLE_FILE_LINE ? file->lines : file->names;
  return spile_look_up_range(table, place->key - back) * 8;
}

// Fills in the spile_place, and gives whether staprun may know more than the tables do.
word spile_find_place(ref work_ref, word address, word after_call, ref mapping_ref) {
  const struct spile_stack_work* work = near(work_ref);
  struct spile_place* place = near(work_ref + SPILE_WORK_PLACE);
  place->key = address - wider_state()->kernel_window;
  place->file = place->key >> 32 == 0 ? shared_state()->kernel : 0;
  word unloaded = 0;
  if (work->mode & SPILE_STACK_USER) {
    const struct spile_mapping* mapping = near(mapping_ref);
    place->file = mapping->file;
    place->key = address - mapping->base;
    place->mapped_bytes = mapping->end - mapping->start;
    unloaded = mapping->file == 0 && (mapping->identity | mapping->executable) != 0;
  }
  place->label = label_before(work_ref, after_call);
  if (place->label == 0 && after_call) place->label = label_before(work_ref, 0);
  if (work->mode & SPILE_STACK_USER) return unloaded;
  if (place->label != 0) return 0;
  place->file = 0;
  return address >= SPILE_KERNEL_CODE_START;
}

INLINE word find_place(ref work_ref, word address, word after_call) {
  const word is_user = ((const struct spile_stack_work*)near(work_ref))->mode & SPILE_STACK_USER;
  return spile_find_place(work_ref, address, after_call, is_user ? find_mapping(work_ref, address) : 0);
}

INLINE void append_module(ref work_ref, const struct spile_place* place, word is_simple) {
  const ref module = place->label != 0 ? ref_of(label_at(place->label)->owner)
                                       : ((const struct spile_file_tables*)at(place->file))->label;
  APPEND(work_ref, " [");
  append_label(work_ref, module, is_simple ? label_at(module)->start : 0);
}

word spile_append_symbol(ref work_ref, word address) {
  const struct spile_stack_work* work = near(work_ref);
  const struct spile_place* place = near(work_ref + SPILE_WORK_PLACE);
  const word is_simple = style_of(work) == SPILE_STYLE_SIMPLE;
  if (place->label == 0) {
    spile_append_hex(work_ref, is_simple && place->file != 0 ? place->key : address);
    if (place->file == 0) return 0;
    append_module(work_ref, place, is_simple);
  } else {
    append_label(work_ref, place->label, 0);
  }
  APPEND(work_ref, "+");
  spile_append_hex(work_ref, place->key - label_at(place->label)->start);
  if (!is_simple) {
    APPEND(work_ref, "/");
    spile_append_hex(work_ref, place->label != 0 ? label_at(place->label)->size : place->mapped_bytes);
  }
  if (place->label != 0) append_module(work_ref, place, is_simple);
  return APPEND(work_ref, "]");
}

word spile_append_name(ref work_ref, word address) {
  const struct spile_stack_work* work = near(work_ref);
  const struct spile_place* place = near(work_ref + SPILE_WORK_PLACE);
  const word style = style_of(work);
  ref label = place->label;
  if (style == SPILE_STYLE_FOLDED && label == 0 && place->file != 0) {
    label = ((const struct spile_file_tables*)at(place->file))->label;
    APPEND(work_ref, "[");
    append_label(work_ref, label, label_at(label)->start);
    return APPEND(work_ref, "]");
  }
  if (style == SPILE_STYLE_MODULE && label == 0) {
    label = ((const struct spile_file_tables*)at(place->file))->label;
  } else if (style == SPILE_STYLE_MODULE || style == SPILE_STYLE_FILE || style == SPILE_STYLE_FILE_LINE) {
    label = ref_of(label_at(label)->owner);
  }
  if (label == 0) return style == SPILE_STYLE_MODULE ? 0 : spile_append_hex(work_ref, address);
  append_label(work_ref, label, 0);
  if (style != SPILE_STYLE_FILE_LINE) return 0;
  APPEND(work_ref, ":");
  append_label(work_ref, place->label, 0);
  return 0;
}

word spile_append_decimal(ref work_ref, word number) {
  word digits = 0, count = 0;
  BOUNDED for (; count < 8 && number != 0; ++count, number /= 10) digits = digits << 8 | ('0' + number % 10);
  return spile_append_word(work_ref, digits, count);
}

#define APPEND_LONG(work, text) spile_append_word(work, *(const word*)(char[8]){text}, sizeof(text) - 1)

// For a word of a stack that is no address.
word spile_append_language_frame(ref work_ref, word frame) {
  const word is_folded = style_of(near(work_ref)) == SPILE_STYLE_FOLDED;
  const word is_python = spile_tag_of(frame) == SPILE_PYTHON_FRAME;
  const word has_name =
      (is_python || spile_tag_of(frame) == SPILE_JAVA_FRAME) && shared_languages()->names != 0;
  const ref label = has_name ? ref_of(*near_word(shared_languages()->names + spile_name_slot(frame) * 8)) : 0;
  if (label == 0) {
    APPEND_LONG(work_ref, "[incomp");
    return APPEND_LONG(work_ref, "lete]");
  }
  const ref file = ref_of(label_at(label)->owner);
  append_label(work_ref, label, 0);
  is_folded ? APPEND(work_ref, " (") : APPEND_LONG(work_ref, " at ");
  append_label(work_ref, file, is_folded ? label_at(file)->start : 0);
  spile_append_word(work_ref, ':', (unsigned)frame != 0);
  spile_append_decimal(work_ref, (unsigned)frame);
  if (is_folded) return is_python ? APPEND_LONG(work_ref, ")_[p]") : APPEND_LONG(work_ref, ")_[j]");
  APPEND(work_ref, " [");
  return is_python ? APPEND_LONG(work_ref, "python]") : APPEND_LONG(work_ref, "java]");
}

INLINE void count_unnamed(const struct spile_stack_work* work, word unloaded) {
  if (unloaded && work->mode & SPILE_STACK_USER) __sync_fetch_and_add(&shared_state()->unnamed_addresses, 1);
}

static long append_address(word index, const struct loop_constants* constants) {
  spile_append_hex(constants->first, *near_word(constants->second + index * 8));
  APPEND(constants->first, " ");
  return 0;
}

// A return address is named by the call before it, which may be the last instruction of its function. But the
// frame after an interrupt's is the interrupted instruction itself, which may be the first of the next one.
INLINE void correct_if_interrupted(ref work_ref, ref frame) {
  const struct spile_place* place = near(work_ref + SPILE_WORK_PLACE);
  if (place->label == 0 || place->key - label_at(place->label)->start != label_at(place->label)->size) return;
  spile_find_place(work_ref, *near_word(frame - 8), 1, 0);
  const unsigned letters = spile_read_word(place->label + sizeof(struct spile_label));
  const word was_interrupted =
      place->label != 0 && letters == *(const unsigned*)(char[4]){SPILE_INTERRUPT_ENTRY};
  spile_find_place(work_ref, *near_word(frame), !was_interrupted, 0);
}

static long append_named(word index, const struct loop_constants* constants) {
  const ref work_ref = constants->first;
  const struct spile_stack_work* work = near(work_ref);
  const word is_folded = style_of(work) == SPILE_STYLE_FOLDED;
  const word number = is_folded ? work->list_count - 1 - index : index;
  const word address = *near_word(constants->second + number * 8);
  const word is_native = spile_is_native(address);
  if (is_native) count_unnamed(work, find_place(work_ref, address, number != 0));
  if (is_native && number != 0 && !(work->mode & SPILE_STACK_USER))
    correct_if_interrupted(work_ref, constants->second + number * 8);
  if (is_folded) {
    is_native ? spile_append_name(work_ref, address) : spile_append_language_frame(work_ref, address);
    spile_append_word(work_ref, ';', number != 0);
    return 0;
  }
  if (style_of(work) == SPILE_STYLE_LISTED) {
    APPEND(work_ref, " ");
    spile_append_hex(work_ref, address);
    APPEND(work_ref, " : ");
  }
  is_native ? spile_append_symbol(work_ref, address) : spile_append_language_frame(work_ref, address);
  APPEND(work_ref, "\n");
  return 0;
}

word spile_write_frames(ref work_ref, word mode, ref buffer, word most_bytes, word most) {
  struct spile_stack_work* work = begin_text(work_ref, mode, buffer, most_bytes);
  const word is_user = mode & SPILE_STACK_USER;
  const ref frames =
      is_user ? frames_of(work_ref, SPILE_USER_LIST) : work_ref + SPILE_WORK_FRAMES + work->kernel_first * 8;
  work->list_count = at_most(is_user ? work->user_count : work->kernel_count, most);
  if (is_user && work->trusted < most && work->user_count != 0) {
    if (mode & SPILE_STACK_TOKEN && work->ticket != 0) {
      spile_begin_token(work_ref, work->ticket, most);
      return end_token(work_ref);
    }
    __sync_fetch_and_add(&shared_state()->guessed_stacks, 1);
  }
  if (work->list_count == 0) return 0;
  if (mode & SPILE_STACK_TABLES) return REPEAT(work->list_count, append_named, work_ref, frames);
  if (style_of(work) > SPILE_STYLE_CALLERS) spile_begin_token(work_ref, 0, 0);
  REPEAT(work->list_count, append_address, work_ref, frames);
  if (style_of(work) == SPILE_STYLE_CALLERS) *near_word(work->out - 1) = 0;
  return style_of(work) > SPILE_STYLE_CALLERS ? end_token(work_ref) : 0;
}

word spile_write_name(ref work_ref, word mode, ref buffer, word most_bytes, word address) {
  const struct spile_stack_work* work = begin_text(work_ref, mode, buffer, most_bytes);
  if (mode & SPILE_STACK_USER) spile_locate(work_ref, address);
  const word unloaded = !(mode & SPILE_STACK_TABLES) || find_place(work_ref, address, 0);
  if (unloaded && mode & SPILE_STACK_TOKEN) {
    spile_begin_token(work_ref, 0, 0);
    spile_append_hex(work_ref, address);
    return end_token(work_ref);
  }
  count_unnamed(work, unloaded);
  return style_of(work) == SPILE_STYLE_DATA ? spile_append_symbol(work_ref, address)
                                            : spile_append_name(work_ref, address);
}

static long parse_byte(word index, const struct loop_constants* constants) {
  struct spile_stack_work* work = near(constants->first);
  const word byte = *(unsigned char*)near(constants->second + index);
  if (byte > ' ') {
    work->number = (byte | 0x20) == 'x' ? 0 : work->number << 4 | ((byte + (byte >> 6) * 9) & 0xf);
    work->has_digits = 1;
    return 0;
  }
  if (work->has_digits)
    *near_word(frames_of(constants->first, SPILE_PARSED_LIST) + work->list_count++ * 8) = work->number;
  work->number = work->has_digits = 0;
  return stop_if(byte == 0 || work->list_count >= spile_most_mixed_frames(shared_state()->most_frames));
}

word spile_write_names(ref work_ref, word mode, ref buffer, word most_bytes, ref text) {
  struct spile_stack_work* work = begin_text(work_ref, mode, buffer, most_bytes);
  if (*near_word(text) == 0) return 0;
  const word has_memory = mode & SPILE_STACK_USER && spile_enter_process(work_ref);
  if (mode & SPILE_STACK_TABLES) {
    work->list_count = work->number = work->has_digits = 0;
    REPEAT(MOST_TURNS, parse_byte, work_ref, text);
    return REPEAT(work->list_count, append_named, work_ref, frames_of(work_ref, SPILE_PARSED_LIST));
  }
  if (has_memory) notice_process(work_ref, 0);
  spile_begin_token(work_ref, 0, 0);
  spile_append_bytes(work_ref, text, spile_string_length(text));
  return end_token(work_ref);
}
