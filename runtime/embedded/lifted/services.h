// What runtime/embedded/interface.h stands on when C is lifted. A module has runtime/module/embedded.h
// instead.
#pragma once

#include "runtime/library/arch.h"

struct spile_run;  // which only a module needs

// Each call of a piece has one of these among its variables, so clang drops whatever the piece does not use.
#define SPILE_DEFINE_CONTEXT              \
  struct context {                        \
    struct spile_run* run;                \
    const char* last_error;               \
    const char* last_stmt;                \
    long place_of_error;                  \
    struct pt_regs *kregs, *uregs, *regs; \
    long user_mode_p;                     \
    char error_buffer[MAXSTRINGLEN];      \
  }

#define SPILE_CALL_PIECE(piece, locals)                                                     \
  do {                                                                                      \
    struct context context;                                                                 \
    context.run = NULL;                                                                     \
    context.last_error = context.last_stmt = NULL;                                          \
    context.place_of_error = 0;                                                             \
    context.regs = spile_saved_registers()->SPILE_PC != 0 ? spile_saved_registers() : NULL; \
    context.user_mode_p = context.regs && user_mode(spile_saved_registers());               \
    context.kregs = context.user_mode_p ? NULL : context.regs;                              \
    context.uregs = context.user_mode_p ? context.regs : NULL;                              \
    piece(&context, locals);                                                                \
    if (context.last_error) spile_raise(context.last_error, context.place_of_error);        \
  } while (0)

#define SPILE_PASS_ON spile_pass_on

// The message is kept outside the context, all of which would otherwise have to stay in memory.
#define SPILE_NOTE_ERROR \
  (CONTEXT->place_of_error = spile_here(), CONTEXT->last_error = spile_message_buffer())
#define SPILE_SET_ERROR(...) \
  (spile_snprintf(spile_message_buffer(), MAXSTRINGLEN, __VA_ARGS__), SPILE_NOTE_ERROR)
#define SPILE_SET_FAULT(access, address) \
  (spile_describe_fault(spile_message_buffer(), address), SPILE_NOTE_ERROR)

#define _stp_target ((int)spile_target_pid())

static __always_inline int spile_read_bytes(const struct spile_run* run, int user, void* to, long address,
                                            unsigned long size) {
  if (!__builtin_constant_p(size) || size > sizeof(long) || !is_power_of_2(size))
    return spile_try_copy(user, to, address, size);
  const struct spile_loaded loaded = spile_try_load(user, address, size);
  if (!loaded.has_failed) memcpy(to, &loaded.value, size);
  return loaded.has_failed;
}

static __always_inline long spile_read_text(const struct spile_run* run, int user, char* to, long address,
                                            long most) {
  const long length = spile_try_length(user, address, max(most, 0L));
  return length < 0 || (to && spile_try_copy(user, to, address, length)) ? -EFAULT : length;
}

// C that calls this is not lifted.
int spile_write_bytes(const struct spile_run* run, int user, long address, const void* from,
                      unsigned long size);

#define spile_dwarf_register(run, number) \
  (spile_find_dwarf_register((struct spile_registers*)spile_saved_registers(), number) ?: &(long){0})

SPILE_REPLACEMENT long copy_from_kernel_nofault(void* to, const void* from, size_t size) {
  if ((long)from >= 0) return -ERANGE;  // That is the user's half of the address space.
  return spile_read_bytes(NULL, 0, to, (long)from, size) ? -EFAULT : 0;
}

SPILE_REPLACEMENT long copy_from_user_nofault(void* to, const void __user* from, size_t size) {
  return spile_read_bytes(NULL, 1, to, (long)from, size) ? -EFAULT : 0;
}
