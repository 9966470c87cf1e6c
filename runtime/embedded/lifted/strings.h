// The kernel's string functions.
#pragma once

// The kernel is compiled with -fno-builtin, but as builtins these let clang keep small variables in
// registers.
#undef memcpy
#undef memmove
#undef memset
#define memcpy(to, from, size) __builtin_memcpy(to, from, size)
#define memmove(to, from, size) __builtin_memmove(to, from, size)
#define memset(to, byte, size) __builtin_memset(to, byte, size)

SPILE_INTRINSIC int sprintf(char* to, const char* format, ...);
SPILE_INTRINSIC int snprintf(char* to, size_t size, const char* format, ...);
SPILE_INTRINSIC int scnprintf(char* to, size_t size, const char* format, ...);

static __always_inline void spile_copy_and_end(char* to, const char* from, size_t length) {
  memcpy(to, from, length);
  to[length] = '\0';
}

SPILE_REPLACEMENT size_t strlen(const char* text) { return spile_text_length(text, INT_MAX); }
SPILE_REPLACEMENT size_t strnlen(const char* text, size_t most) { return spile_text_length(text, most); }

SPILE_REPLACEMENT char* strcpy(char* to, const char* from) {
  spile_copy_and_end(to, from, strlen(from));
  return to;
}

SPILE_REPLACEMENT char* strncpy(char* to, const char* from, size_t size) {
  const size_t length = strnlen(from, size);
  memcpy(to, from, length);
  memset(to + length, 0, size - length);
  return to;
}

static __always_inline ssize_t spile_strscpy(char* to, const char* from, size_t size) {
  if (size == 0) return -E2BIG;
  const size_t length = strnlen(from, size);
  spile_copy_and_end(to, from, length < size ? length : size - 1);
  return length < size ? (ssize_t)length : -E2BIG;
}

// Linux 6.9 made strscpy() a macro.
#ifdef strscpy
#define sized_strscpy spile_strscpy
#else
#define strscpy spile_strscpy
#endif

SPILE_REPLACEMENT char* strcat(char* to, const char* from) {
  strcpy(to + strlen(to), from);
  return to;
}

SPILE_REPLACEMENT char* strncat(char* to, const char* from, size_t most) {
  spile_copy_and_end(to + strlen(to), from, strnlen(from, most));
  return to;
}

SPILE_REPLACEMENT size_t strlcat(char* to, const char* from, size_t size) {
  const size_t start = strlen(to), length = strlen(from);
  // The kernel's own has a BUG() here.
  if (start >= size) spile_raise("strlcat() was given a text that already fills its buffer", spile_here());
  spile_copy_and_end(to + start, from, length < size - start ? length : size - start - 1);
  return start + length;
}

SPILE_REPLACEMENT int strncmp(const char* left, const char* right, size_t most) {
  const size_t step = spile_longest_string();
  for (;; left += step, right += step, most -= step) {
    const long order = spile_compare_text(left, right, most < step ? most : step);
    if (order != 0 || most <= step || strnlen(left, step) < step) return order;
  }
}

SPILE_REPLACEMENT int strcmp(const char* left, const char* right) { return strncmp(left, right, INT_MAX); }

SPILE_REPLACEMENT int strncasecmp(const char* left, const char* right, size_t most) {
  for (size_t index = 0; index < most; ++index) {
    const int difference = tolower(left[index]) - tolower(right[index]);
    if (difference != 0 || left[index] == '\0') return difference;
  }
  return 0;
}

SPILE_REPLACEMENT int strcasecmp(const char* left, const char* right) {
  return strncasecmp(left, right, INT_MAX);
}

SPILE_REPLACEMENT int memcmp(const void* left, const void* right, size_t size) {
  for (size_t index = 0; index < size; ++index) {
    const int difference = ((const u8*)left)[index] - ((const u8*)right)[index];
    if (difference != 0) return difference;
  }
  return 0;
}

SPILE_REPLACEMENT void* memchr(const void* bytes, int wanted, size_t size) {
  for (u8* next = (u8*)bytes; size != 0; --size, ++next) {
    if (*next == (u8)wanted) return next;
  }
  return NULL;
}

SPILE_REPLACEMENT char* strchrnul(const char* text, int wanted) {
  while (*text != (char)wanted && *text != '\0') ++text;
  return (char*)text;
}

SPILE_REPLACEMENT char* strchr(const char* text, int wanted) {
  char* const end = strchrnul(text, wanted);
  return *end == (char)wanted ? end : NULL;
}

SPILE_REPLACEMENT char* strrchr(const char* text, int wanted) {
  for (size_t index = strlen(text) + 1; index-- > 0;) {
    if (text[index] == (char)wanted) return (char*)text + index;
  }
  return NULL;
}

SPILE_REPLACEMENT char* strnstr(const char* text, const char* part, size_t size) {
  const size_t length = strlen(part);
  for (; size >= length; --size, ++text) {
    if (memcmp(text, part, length) == 0) return (char*)text;
  }
  return NULL;
}

SPILE_REPLACEMENT char* strstr(const char* text, const char* part) {
  return strnstr(text, part, strlen(text));
}

SPILE_REPLACEMENT size_t strspn(const char* text, const char* accepted) {
  size_t length = 0;
  while (text[length] != '\0' && strchr(accepted, text[length])) ++length;
  return length;
}

SPILE_REPLACEMENT size_t strcspn(const char* text, const char* rejected) {
  size_t length = 0;
  while (!strchr(rejected, text[length])) ++length;
  return length;
}

SPILE_REPLACEMENT char* strpbrk(const char* text, const char* wanted) {
  text += strcspn(text, wanted);
  return *text != '\0' ? (char*)text : NULL;
}

SPILE_REPLACEMENT char* strsep(char** rest, const char* separators) {
  char* const start = *rest;
  if (!start) return NULL;
  *rest = strpbrk(start, separators);
  if (*rest) *(*rest)++ = '\0';
  return start;
}

SPILE_REPLACEMENT unsigned long long simple_strtoull(const char* text, char** end, unsigned base) {
  const bool has_prefix = text[0] == '0' && _tolower(text[1]) == 'x';
  if (base == 0) base = text[0] != '0' ? 10 : has_prefix && isxdigit(text[2]) ? 16 : 8;
  if (base == 16 && has_prefix) text += 2;
  unsigned long long number = 0;
  for (; isxdigit(*text); ++text) {
    const unsigned digit = isdigit(*text) ? *text - '0' : _tolower(*text) - 'a' + 10;
    if (digit >= base) break;
    number = number * base + digit;
  }
  if (end) *end = (char*)text;
  return number;
}

SPILE_REPLACEMENT unsigned long simple_strtoul(const char* text, char** end, unsigned base) {
  return simple_strtoull(text, end, base);
}

SPILE_REPLACEMENT long simple_strtol(const char* text, char** end, unsigned base) {
  const bool is_negative = *text == '-';
  const long magnitude = simple_strtoull(text + is_negative, end, base);
  return is_negative ? -magnitude : magnitude;
}
