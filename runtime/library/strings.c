// Words and strings. Each routine does the first words itself, and leaves the rest to bpf_loop.
#include "runtime/library/library.h"

enum { SHORT_WORDS = 6 };

word spile_read_word(ref place) { return *word_at(place); }

word spile_write_word(ref place, word value) {
  *word_at(place) = value;
  return 0;
}

word spile_write_link(ref place, word link) {
  *(spile_link*)at(place) = link;
  return 0;
}

word spile_add_word(ref place, word amount) {
  __sync_fetch_and_add(word_at(aligned(place, 8)), amount);
  return 0;
}

static long copy_word(word index, const struct loop_constants* refs) {
  put_word(refs->first + index * 8, word_of(refs->second + index * 8));
  return 0;
}

word spile_copy_words(ref to, ref from, word count) {
  word* target = count <= SHORT_WORDS ? if_near(to) : 0;
  const word* source = target ? if_near(from) : 0;
  if (!source) return REPEAT(count, copy_word, to, from);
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
  const word* b = count <= SHORT_WORDS ? if_near(second) : 0;
  // One turn more, so that a difference in the last word differs from none.
  if (!b) return REPEAT(count + 1, words_differ, first, second) > count;
  const word* a = near(first);
  BOUNDED for (word index = 0; index < SHORT_WORDS && index < opaque(count); ++index) {
    if (a[index] != b[index]) return 0;
  }
  return 1;
}

static long word_ends_string(word index, const struct loop_constants* string) {
  return stop_if(ends_string(*word_at(string->first + index * 8)));
}

word spile_string_words(ref string) {
  const word* words = if_near(string);
  word done = 0;
  for (; words && done < SHORT_WORDS; ++done) {
    if (ends_string(words[done])) return done + 1;
  }
  return done + REPEAT(MOST_TURNS, word_ends_string, string + done * 8, 0);
}

word spile_string_length(ref string) {
  const word whole_bytes = (spile_string_words(string) - 1) * 8;
  const word last = word_of(string + whole_bytes);
  const word low_bits = 0x7f7f7f7f7f7f7f7fUL;
  const word one_per_character = ((((last & low_bits) + low_bits) | last) & ~low_bits) >> 7;
  return whole_bytes + (one_per_character * 0x0101010101010101UL >> 56);
}

static long copy_string_word(word index, const struct loop_constants* refs) {
  const word value = word_of(refs->second + index * 8);
  *near_word(refs->first + index * 8) = value;
  return stop_if(ends_string(value));
}

// `to` lies in the arena.
word spile_string_copy(ref to, ref from) {
  word* target = near(to);
  const word* source = if_near(from);
  word done = 0;
  for (; source && done < SHORT_WORDS; ++done) {
    const word value = source[done];
    target[done] = value;
    if (ends_string(value)) return (done + 1) * 8;
  }
  return 8 * (done + REPEAT(MOST_TURNS, copy_string_word, to + done * 8, from + done * 8));
}

static long word_decides(word index, const struct loop_constants* refs) {
  const word first = word_of(refs->first + index * 8);
  return stop_if(first != word_of(refs->second + index * 8) || ends_string(first));
}

word spile_string_compare(ref first, ref second) {
  word a = word_of(first);
  word b = word_of(second);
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
