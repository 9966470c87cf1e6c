// What the runtime does for embedded C. embedded.h gives these the names that scripts know.
#pragma once

#include <linux/stdarg.h>

#include "runtime/module/script.h"

#define SPILE_FAULT_TEXT "%s fault [man error::fault] at 0x%lx"

// These two give 0 on success. Without a run, they never wait for a page.
int spile_read_bytes(const struct spile_run* run, int user, void* to, long address, unsigned long size);
int spile_write_bytes(const struct spile_run* run, int user, long address, const void* from,
                      unsigned long size);
// Gives the length or -EFAULT, and writes no NUL. `to` may be null.
long spile_read_text(const struct spile_run* run, int user, char* to, long address, long most);

// `stream` is an ir::Stream. Unlike the kernel's own formats, these show the real address for %p.
void spile_printf(int stream, const char* format, ...);
int spile_snprintf(char* to, unsigned long size, const char* format, ...);

unsigned long spile_find_symbol(const char* name);
