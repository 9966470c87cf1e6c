// sprintf's conversions. They give the same text as runtime/host/interpreter/format.cpp, up to its first NUL.
#include "runtime/library/library.h"

// Moves past `count` bytes that were just written, and pads the string.
INLINE word advance(struct spile_writer* writer, word count) {
  writer->at += count;
  *near_word(writer->at) = 0;
  return 0;
}

INLINE word room_for(const struct spile_writer* writer, word count) {
  return at_most(count, writer->end - writer->at);
}

INLINE word end_here(ref writer_ref) {
  struct spile_writer* writer = near(writer_ref);
  writer->end = writer->at;
  return 0;
}

word spile_begin_string(ref writer_ref, ref buffer, word most) {
  struct spile_writer* writer = near(writer_ref);
  writer->at = buffer;
  writer->end = buffer + most;
  return advance(writer, 0);
}

word spile_resume_string(ref writer_ref, ref buffer, word most) {
  struct spile_writer* writer = near(writer_ref);
  writer->at = buffer + spile_string_length(buffer);
  writer->end = buffer + most;
  return 0;
}

word spile_field_size(word argument) {
  return (int)argument < 0 ? 0 : at_most((unsigned)argument, SPILE_FORMAT_WIDEST);
}

word spile_put_bytes(ref writer_ref, ref from, word count) {
  struct spile_writer* writer = near(writer_ref);
  count = room_for(writer, count);
  spile_copy_words(writer->at, from, (count + 7) / 8);
  return advance(writer, count);
}

// `count` is signed, and may be negative.
word spile_put_filler(ref writer_ref, word byte, word count) {
  if ((long)count <= 0) return 0;
  if (byte == 0) return end_here(writer_ref);
  struct spile_writer* writer = near(writer_ref);
  count = room_for(writer, count);
  spile_fill_words(writer->at, byte * 0x0101010101010101UL, (count + 7) / 8);
  return advance(writer, count);
}

word spile_put_substring(ref writer, ref string, word start, word count) {
  const word length = spile_string_length(string);
  if (start >= length || (long)count <= 0) return 0;
  return spile_put_bytes(writer, string + start, at_most(count, length - start));
}

// Writes `from` within a field. `width` is signed.
INLINE void put_padded(ref writer, ref from, word length, word format, word width) {
  if (!(format & SPILE_FORMAT_LEFT)) spile_put_filler(writer, ' ', width - length);
  spile_put_bytes(writer, from, length);
  if (format & SPILE_FORMAT_LEFT) spile_put_filler(writer, ' ', width - length);
}

word spile_put_string(ref writer, ref string, word format, word width, word precision) {
  put_padded(writer, string, at_most(spile_string_length(string), precision), format, width);
  return format & SPILE_FORMAT_ZERO ? end_here(writer) : 0;
}

INLINE ref digits_ref(ref writer) { return writer + __builtin_offsetof(struct spile_writer, digits); }

word spile_put_character(ref writer, word value, word format, word width, word precision) {
  (void)precision;
  const word byte = value & 0xff;
  word text = byte;
  word length = 1;
  if (format & SPILE_FORMAT_ALTERNATE) {
    const word letters = 0x7266766e746261;  // "abtnvfr", for \a to \r
    if (byte >= '\a' && byte <= '\r') {
      text = '\\' | (letters >> (byte - '\a') * 8 & 0xff) << 8;
      length = 2;
    } else if (byte == '\'' || byte == '\\') {
      text = '\\' | byte << 8;
      length = 2;
    } else if (byte < ' ' || byte > '~') {
      text = '\\' | ('0' + (byte >> 6)) << 8 | ('0' + (byte >> 3 & 7)) << 16 | ('0' + (byte & 7)) << 24;
      length = 4;
    }
  } else if (byte == 0) {
    if (!(format & SPILE_FORMAT_LEFT)) spile_put_filler(writer, ' ', width - 1);
    return end_here(writer);
  }
  *near_word(digits_ref(writer)) = text;
  put_padded(writer, digits_ref(writer), length, format, width);
  return 0;
}

word spile_put_binary(ref writer, word value, word format, word width, word precision) {
  word size = (long)precision < 0 ? width : precision;
  if (size != 1 && size != 2 && size != 4) size = 8;
  if (!(format & SPILE_FORMAT_LEFT)) spile_put_filler(writer, 0, width - size);
  BOUNDED for (word index = 0; index < 8 && index < opaque(size); ++index) {
    spile_put_filler(writer, value >> index * 8 & 0xff, 1);
  }
  return spile_put_filler(writer, 0, width - size);
}

word spile_digits_of(ref writer, word value, word format) {
  char* digits = near(digits_ref(writer));
  const word base = format & SPILE_FORMAT_BASE;
  const word letter_gap =
      ('a' - '0' - 10) - (format & SPILE_FORMAT_UPPER) / (SPILE_FORMAT_UPPER / ('a' - 'A'));
  word count = 0;
  BOUNDED while (count < 22) {
    const word digit = value % base;
    digits[23 - count++] = (char)('0' + digit + (opaque(digit + 6) >> 4) * letter_gap);
    value /= base;
    if (value == 0) break;
  }
  return count;
}

word spile_put_prefix(ref writer, word bytes) {
  spile_put_filler(writer, bytes & 0xff, (bytes & 0xff) != 0);
  return spile_put_filler(writer, bytes >> 8, bytes >> 8 != 0);
}

INLINE word prefix_of(word value, word format) {
  if (format & SPILE_FORMAT_SIGNED) {
    if ((long)value < 0) return '-';
    if (format & SPILE_FORMAT_PLUS) return '+';
    return format & SPILE_FORMAT_SPACE ? ' ' : 0;
  }
  const word base = format & SPILE_FORMAT_BASE;
  if (!(format & SPILE_FORMAT_ALTERNATE) || base == 10) return 0;
  if (base == 8) return '0';
  return '0' | (format & SPILE_FORMAT_UPPER ? 'X' : 'x') << 8;
}

word spile_put_number(ref writer, word value, word format, word width, word precision) {
  const word prefix = prefix_of(value, format);
  const word count = spile_digits_of(writer, prefix == '-' ? -value : value, format);
  word zeros = (long)precision > (long)count ? precision - count : 0;
  word padding = width - zeros - count - (prefix != 0) - (prefix > 0xff);
  if (!(format & SPILE_FORMAT_LEFT) && (long)padding > 0) {
    if (format & SPILE_FORMAT_ZERO) {
      zeros += padding;
    } else {
      spile_put_filler(writer, ' ', padding);
    }
    padding = 0;
  }
  if (prefix != 0) spile_put_prefix(writer, prefix);
  spile_put_filler(writer, '0', zeros);
  spile_put_bytes(writer, digits_ref(writer) + 24 - count, count);
  return spile_put_filler(writer, ' ', padding);
}
