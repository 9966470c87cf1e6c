// Functions that have no definition: compiler/lifting/calls.cpp turns each call into operations of the IR.
#pragma once

// Two such calls may not become one, whose constants would then vary.
#define SPILE_INTRINSIC __attribute__((__nomerge__, __nothrow__))
#define SPILE_CONSTANT SPILE_INTRINSIC __attribute__((__const__))

// Defines a function of the kernel's. Its callers in the kernel's own headers get this definition too.
#define SPILE_REPLACEMENT extern inline __attribute__((__gnu_inline__, __always_inline__))

// A piece's arguments and result.
SPILE_CONSTANT long spile_integer_argument(int index);
SPILE_INTRINSIC void spile_string_argument(char* to, int index);
SPILE_INTRINSIC void spile_give_integer(long result);
SPILE_INTRINSIC void spile_give_string(const char* result);
SPILE_INTRINSIC long spile_pass_on(long does);

// The script's globals. Their keys follow, and then the value that is to be set.
SPILE_INTRINSIC long spile_get_integer(int global, ...);
SPILE_INTRINSIC const char* spile_get_string(int global, ...);
SPILE_INTRINSIC void spile_set_global(int global, ...);

// Errors. A place is what spile_here() gave, or 0 for the piece as a whole.
SPILE_INTRINSIC long spile_here(void);
SPILE_INTRINSIC __attribute__((__noreturn__)) void spile_raise(const char* message, long place);
SPILE_CONSTANT char* spile_message_buffer(void);  // of MAXSTRINGLEN bytes
SPILE_INTRINSIC void spile_describe_fault(char* to, long address);

// Reads that may fail. `user` must be a constant.
struct spile_loaded {
  unsigned long value, has_failed;
};
SPILE_INTRINSIC struct spile_loaded spile_try_load(int user, long address, int size);
SPILE_INTRINSIC long spile_try_copy(int user, void* to, long address,
                                    unsigned long size);                            // gives 1 if it fails
SPILE_INTRINSIC long spile_try_length(int user, long address, unsigned long most);  // gives -1 if it fails

SPILE_INTRINSIC __attribute__((__pure__)) unsigned long spile_text_length(const char* text,
                                                                          unsigned long most);
// Gives -1, 0 or 1. It looks at no more characters than spile_longest_string().
SPILE_INTRINSIC __attribute__((__pure__)) long spile_compare_text(const char* left, const char* right,
                                                                  unsigned long most);
SPILE_CONSTANT unsigned long spile_longest_string(void);

// The format must be a constant. `stream` is an ir::Stream.
SPILE_INTRINSIC void spile_printf(int stream, const char* format, ...);
SPILE_INTRINSIC int spile_snprintf(char* to, unsigned long size, const char* format, ...);

SPILE_INTRINSIC long spile_monotonic_ns(void);
SPILE_INTRINSIC long spile_wall_clock_ns(void);
SPILE_CONSTANT long spile_target_pid(void);
SPILE_CONSTANT struct pt_regs* spile_saved_registers(void);  // a copy, which is all 0 if the probe has none
SPILE_INTRINSIC void spile_request_exit(void);

// These take constant strings. The second answers from BTF, for structures that no header shows.
SPILE_CONSTANT unsigned long spile_find_symbol(const char* name);
SPILE_CONSTANT long spile_member_offset(const char* type, const char* member);
