// What embedded C may use, in a module and when it is lifted. docs/guru-mode.md describes each name.
//
// It builds on what runtime/module/embedded.h and lifted/services.h each define in their own way.
#pragma once

#define CONTEXT spile_context
#define THIS spile_locals
#define STAP_RETVALUE THIS->__retvalue

// STAP_RETURN is one of these three.
#define SPILE_RETURN_INTEGER(...)           \
  do {                                      \
    STAP_RETVALUE = (int64_t)(__VA_ARGS__); \
    return;                                 \
  } while (0)
#define SPILE_RETURN_STRING(...)                               \
  do {                                                         \
    spile_strlcpy(STAP_RETVALUE, (__VA_ARGS__), MAXSTRINGLEN); \
    return;                                                    \
  } while (0)
#define SPILE_RETURN_NOTHING(...) \
  do {                            \
    __VA_ARGS__;                  \
    return;                       \
  } while (0)

#define STAP_NEXT SPILE_RETURN_NOTHING(SPILE_PASS_ON(1))
#define SPILE_HAS_FINISHED (!SPILE_PASS_ON(0))

#define STAP_ERROR(...) SPILE_RETURN_NOTHING(SPILE_SET_ERROR(__VA_ARGS__))

#define STAP_PRINTF(...) spile_printf(0, __VA_ARGS__)
#define _stp_printf(...) spile_printf(0, __VA_ARGS__)
#define _stp_print(text) spile_printf(0, "%s", (text))
#define _stp_print_char(character) spile_printf(0, "%c", (character))
#define _stp_print_flush() ((void)0)
#define _stp_warn(...) spile_printf(1, __VA_ARGS__)
#define _stp_error(...) SPILE_SET_ERROR(__VA_ARGS__)
#define _stp_snprintf spile_snprintf
#define _stp_exit spile_request_exit

// Memory that may not be there. A failure sets the error, and jumps to the label `deref_fault`.
#define CATCH_DEREF_FAULT()  \
  if (0) {                   \
  deref_fault:               \
    __attribute__((unused)); \
  }

#define SPILE_OR_FAULT(failed, access, address)          \
  do {                                                   \
    if (unlikely(failed)) {                              \
      SPILE_SET_FAULT(access, (unsigned long)(address)); \
      goto deref_fault;                                  \
    }                                                    \
  } while (0)

#define SPILE_READ(user, to, address, size)                                                         \
  ({                                                                                                \
    const long spile_from = (long)(address);                                                        \
    SPILE_OR_FAULT(spile_read_bytes(CONTEXT->run, user, to, spile_from, size), "read", spile_from); \
  })
#define SPILE_WRITE(user, address, from, size)                                                      \
  ({                                                                                                \
    const long spile_to = (long)(address);                                                          \
    SPILE_OR_FAULT(spile_write_bytes(CONTEXT->run, user, spile_to, from, size), "write", spile_to); \
  })

#define SPILE_DEREF(user, size, address)                                        \
  ({                                                                            \
    unsigned long spile_value = 0;                                              \
    SPILE_READ(user, &spile_value, address, min_t(size_t, size, sizeof(long))); \
    (long)spile_value;                                                          \
  })
#define SPILE_STORE(user, size, address, value)                                   \
  ({                                                                              \
    const long spile_stored = (long)(value);                                      \
    SPILE_WRITE(user, address, &spile_stored, min_t(size_t, size, sizeof(long))); \
  })

#define kderef(size, address) SPILE_DEREF(0, size, address)
#define uderef(size, address) SPILE_DEREF(1, size, address)
#define deref(size, address) kderef(size, address)
#define store_kderef(size, address, value) SPILE_STORE(0, size, address, value)
#define store_uderef(size, address, value) SPILE_STORE(1, size, address, value)
#define store_deref(size, address, value) store_kderef(size, address, value)

#define kread(pointer) ((typeof(*(pointer)))kderef(sizeof(*(pointer)), pointer))
#define uread(pointer) ((typeof(*(pointer)))uderef(sizeof(*(pointer)), pointer))
#define kwrite(pointer, value) store_kderef(sizeof(*(pointer)), pointer, (typeof(*(pointer)))(value))
#define uwrite(pointer, value) store_uderef(sizeof(*(pointer)), pointer, (typeof(*(pointer)))(value))

// With a null `to`, these two only check that the memory is there.
static __maybe_unused int spile_read_buffer(const struct spile_run* run, int user, void* to, long address,
                                            size_t size) {
  if (to) return spile_read_bytes(run, user, to, address, size);
  char byte = 0;
  for (size_t done = 0; done < size; done += PAGE_SIZE - offset_in_page(address + done)) {
    if (spile_read_bytes(run, user, &byte, address + (long)done, 1)) return 1;
  }
  return 0;
}

static __maybe_unused int spile_read_string(const struct spile_run* run, int user, char* to, long address,
                                            long size) {
  const long length = spile_read_text(run, user, to, address, size - 1);
  if (to && size > 0) to[max(length, 0L)] = '\0';
  return length < 0;
}

#define SPILE_READ_WITH(reader, user, to, address, size)                                          \
  ({                                                                                              \
    const long spile_from = (long)(address);                                                      \
    char* const spile_into = (char*)(to);                                                         \
    SPILE_OR_FAULT(reader(CONTEXT->run, user, spile_into, spile_from, size), "read", spile_from); \
    spile_into;                                                                                   \
  })
#define kderef_buffer(to, address, size) SPILE_READ_WITH(spile_read_buffer, 0, to, address, size)
#define uderef_buffer(to, address, size) SPILE_READ_WITH(spile_read_buffer, 1, to, address, size)
#define kderef_string(to, address, size) SPILE_READ_WITH(spile_read_string, 0, to, address, size)
#define uderef_string(to, address, size) SPILE_READ_WITH(spile_read_string, 1, to, address, size)
#define deref_buffer kderef_buffer
#define deref_string kderef_string

#define SPILE_STORE_STRING(user, text, address, size)                                  \
  ({                                                                                   \
    const char* const spile_text = (text);                                             \
    const long spile_start = (long)(address), spile_room = (long)(size);               \
    if (spile_room > 0) {                                                              \
      const size_t spile_length = strnlen(spile_text, spile_room - 1);                 \
      if (spile_length != 0) SPILE_WRITE(user, spile_start, spile_text, spile_length); \
      SPILE_WRITE(user, spile_start + spile_length, "", 1);                            \
    }                                                                                  \
  })
#define store_kderef_string(text, address, size) SPILE_STORE_STRING(0, text, address, size)
#define store_uderef_string(text, address, size) SPILE_STORE_STRING(1, text, address, size)

// These give what copy_from_user() and strncpy_from_user() do, but never wait for a page.
static __maybe_unused unsigned long _stp_copy_from_user(void* to, const void __user* from,
                                                        unsigned long size) {
  return spile_read_bytes(NULL, 1, to, (long)from, size) ? size : 0;
}

static __maybe_unused long _stp_strncpy_from_user(char* to, const char __user* from, long size) {
  const long length = spile_read_text(NULL, 1, to, (long)from, size);
  if (length >= 0 && length < size) to[length] = '\0';
  return length;
}

// Registers by their DWARF numbers.
#define k_fetch_register(number) (*spile_dwarf_register(CONTEXT->run, number))
#define k_store_register(number, value) (k_fetch_register(number) = (long)(value))
#define u_fetch_register k_fetch_register
#define u_store_register k_store_register
#define fetch_register k_fetch_register
#define store_register k_store_register

// What scripts still call, though kernels have dropped or hidden it.
static __maybe_unused size_t spile_strlcpy(char* to, const char* from, size_t size) {
  const size_t length = strlen(from);
  if (size == 0) return length;
  const size_t kept = min(length, size - 1);
  memmove(to, from, kept);
  to[kept] = '\0';
  return length;
}
#undef strlcpy
#define strlcpy spile_strlcpy
#define kallsyms_lookup_name spile_find_symbol

#define STAP_VERSION(major, minor) (((major) << 8) + (minor))
#define STAP_COMPAT_VERSION STAP_VERSION(5, 6)
