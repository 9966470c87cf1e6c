// Words and strings. Each routine does the first words itself, and leaves the rest to bpf_loop.
#include "runtime/library/library.h"

enum { SHORT_WORDS = 6, SHORT_BYTES = SHORT_WORDS * 8 };

word spile_read_word(ref place) { return *word_at(place); }

word spile_write_word(ref place, word value) {
  *word_at(place) = value;
  return 0;
}

word spile_add_word(ref place, word amount) {
  __sync_fetch_and_add(word_at(aligned(place, 8)), amount);
  return 0;
}

static long copy_word(word index, const struct loop_constants* refs) {
  const word value = spile_read_word(refs->second + index * 8);
  *word_at(refs->first + index * 8) = value;
  return 0;
}

word spile_copy_words(ref to, ref from, word count) {
  if (count > SHORT_WORDS) return REPEAT(count, copy_word, to, from);
  word* target = at(to);
  const word* source = at(from);
  BOUNDED for (word index = 0; index < SHORT_WORDS && index < opaque(count); ++index) {
    target[index] = source[index];
  }
  return 0;
}

static long fill_word(word index, const struct loop_constants* fill) {
  *word_at(fill->first + index * 8) = fill->second;
  return 0;
}

word spile_fill_words(ref to, word value, word count) { return REPEAT(count, fill_word, to, value); }

static long words_differ(word index, const struct loop_constants* refs) {
  const word first = *near_word(refs->first + index * 8);
  return stop_if(first != *word_at(refs->second + index * 8));
}

// `first` lies in the arena.
word spile_equal_words(ref first, ref second, word count) {
  // One turn more, so that a difference in the last word differs from none.
  if (count > SHORT_WORDS) return REPEAT(count + 1, words_differ, first, second) > count;
  const word* a = near(first);
  const word* b = at(second);
  BOUNDED for (word index = 0; index < SHORT_WORDS && index < opaque(count); ++index) {
    if (a[index] != b[index]) return 0;
  }
  return 1;
}

static long word_ends_string(word index, const struct loop_constants* string) {
  return stop_if(ends_string(*word_at(string->first + index * 8)));
}

word spile_string_words(ref string) {
  const word* words = at(string);
  for (word index = 0; index < SHORT_WORDS; ++index) {
    if (ends_string(words[index])) return index + 1;
  }
  return SHORT_WORDS + REPEAT(MOST_TURNS, word_ends_string, string + SHORT_BYTES, 0);
}

word spile_string_length(ref string) {
  const word whole_bytes = (spile_string_words(string) - 1) * 8;
  const word last = *word_at(string + whole_bytes);
  const word low_bits = 0x7f7f7f7f7f7f7f7fUL;
  const word one_per_character = ((((last & low_bits) + low_bits) | last) & ~low_bits) >> 7;
  return whole_bytes + (one_per_character * 0x0101010101010101UL >> 56);
}

static long copy_string_word(word index, const struct loop_constants* refs) {
  const word value = *word_at(refs->second + index * 8);
  *near_word(refs->first + index * 8) = value;
  return stop_if(ends_string(value));
}

// `to` lies in the arena.
word spile_string_copy(ref to, ref from) {
  const word* source = at(from);
  word* target = near(to);
  for (word index = 0; index < SHORT_WORDS; ++index) {
    const word value = source[index];
    target[index] = value;
    if (ends_string(value)) return (index + 1) * 8;
  }
  return SHORT_BYTES + 8 * REPEAT(MOST_TURNS, copy_string_word, to + SHORT_BYTES, from + SHORT_BYTES);
}

static long word_decides(word index, const struct loop_constants* refs) {
  const word first = *word_at(refs->first + index * 8);
  return stop_if(first != *word_at(refs->second + index * 8) || ends_string(first));
}

word spile_string_compare(ref first, ref second) {
  word a = *word_at(first);
  word b = *word_at(second);
  if (a == b) {
    if (ends_string(a)) return 0;
    const word deciding = REPEAT(MOST_TURNS, word_decides, first + 8, second + 8) * 8;
    a = spile_read_word(first + deciding);
    b = spile_read_word(second + deciding);
    if (a == b) return 0;
  }
  return __builtin_bswap64(a) < __builtin_bswap64(b) ? -1 : 1;
}

word spile_string_byte(ref string, word index) {
  return index / 8 < spile_string_words(string) ? *(unsigned char*)near(string + index) : 0;
}
