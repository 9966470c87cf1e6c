// Output and symbols for embedded C.
#include "runtime/module/guru.h"

#include <linux/bsearch.h>
#include <linux/ctype.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "runtime/module/kernel/parts.h"

enum { LONGEST_FORMAT = 256, LONGEST_STRAY_TEXT = 256 };

static struct spile_symbol* symbols;
static spile_word symbol_count;

// Turns %p into %#lx, but leaves the kernel's extensions, such as %pI4 and %pS.
static const char* with_plain_pointers(const char* format, char* changed) {
  if (!strchr(format, 'p')) return format;
  char* to = changed;
  for (const char* from = format; *from != '\0';) {
    const size_t start = *from == '%' ? 1 + strspn(from + 1, "-+ #0123456789.*") : 0;
    if (to + start + sizeof "#lx" >= changed + LONGEST_FORMAT) return format;
    if (start != 0 && from[start] == 'p' && !isalpha(from[start + 1])) {
      to += sprintf(to, "%%#%.*slx", (int)start - 1, from + 1);
      from += start + 1;
      continue;
    }
    for (size_t count = 0; count <= start && *from != '\0'; ++count) *to++ = *from++;
  }
  *to = '\0';
  return changed;
}

static int format_text(char* to, size_t size, const char* format, va_list values) {
  char changed[LONGEST_FORMAT];
  return vsnprintf(to, size, with_plain_pointers(format, changed), values);
}

int spile_snprintf(char* to, unsigned long size, const char* format, ...) {
  va_list values;
  va_start(values, format);
  const int length = format_text(to, size, format, values);
  va_end(values);
  return length;
}

// From a callback that embedded C has registered with the kernel, say.
static noinline void print_outside_handlers(spile_word item, const char* format, va_list values) {
  spile_word record[2 + LONGEST_STRAY_TEXT / sizeof(spile_word)] = {0, item};
  char* text = (char*)&record[2];
  format_text(text, LONGEST_STRAY_TEXT, format, values);
  spile_ring_write(record, (3 + strlen(text) / sizeof(spile_word)) * sizeof(spile_word));
}

static void print_in_run(struct spile_run* run, spile_word item, const char* format, va_list values) {
  va_list measured;
  va_copy(measured, values);
  const spile_word most = spile_script.stage_size - 2 * sizeof(spile_word);
  const spile_word length = min_t(spile_word, format_text(NULL, 0, format, measured), most);
  va_end(measured);
  const spile_word place = spile_begin_item(run, item, length + 2 * sizeof(spile_word));
  format_text(spile_near(place), length + 1, format, values);
  spile_end_item(run, spile_pack_text(place, spile_near(place), length));
}

void spile_printf(int stream, const char* format, ...) {
  const spile_word item = spile_script.text_format << SPILE_ITEM_SHIFT | stream;
  struct spile_run* run = spile_current_run();
  va_list values;
  va_start(values, format);
  if (run) {
    print_in_run(run, item, format, values);
  } else {
    print_outside_handlers(item, format, values);
  }
  va_end(values);
}

int spile_name_symbols(const void __user* table) {
  spile_word count = 0;
  if (symbols || get_user(count, (const spile_word __user*)table)) return -EINVAL;
  struct spile_symbol* copy = vmemdup_user(table + sizeof count, array_size(count, sizeof *symbols));
  if (IS_ERR(copy)) return (int)PTR_ERR(copy);
  symbols = copy;
  symbol_count = count;
  return 0;
}

void spile_forget_symbols(void) { kvfree(symbols); }

static int compare_hashes(const void* wanted, const void* symbol) {
  const spile_word left = *(const spile_word*)wanted, right = ((const struct spile_symbol*)symbol)->hash;
  return (left > right) - (left < right);
}

unsigned long spile_find_symbol(const char* name) {
  const spile_word hash = spile_hash_name(name);
  const struct spile_symbol* found = bsearch(&hash, symbols, symbol_count, sizeof *symbols, compare_hashes);
  return found ? found->address : 0;
}
