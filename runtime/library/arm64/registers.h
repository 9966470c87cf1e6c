// The registers of arm64, without the kernel's headers.
#pragma once

enum { SPILE_REORDERS_MEMORY = 1 };

// The start of the kernel's pt_regs.
struct spile_registers {
  union {
    long regs[31];
    struct {
      long x0, x1, x2, x3, x4, x5, x6, x7, x8, x9, x10, x11, x12, x13, x14, x15, x16, x17, x18, x19, x20, x21,
          x22, x23, x24, x25, x26, x27, x28, x29, x30;
    };
  };
  long sp, pc, pstate, orig_x0;
  int syscallno;
};

// The members that have a role, here and in pt_regs.
#define SPILE_PC pc
#define SPILE_SP sp
#define SPILE_FIRST_ARGUMENT regs[0]
#define SPILE_THIRD_ARGUMENT regs[2]
#define SPILE_SYSTEM_CALL_NUMBER syscallno
#define SPILE_32_BIT_SIGRETURN 173  // the number of rt_sigreturn(2)

// At a kernel function's entry. The arguments past the eighth are at the top of the stack.
static inline long spile_passed_argument(const struct spile_registers* from, unsigned index) {
  enum { IN_REGISTERS = 8 };
  if (index < IN_REGISTERS) return from->regs[index];
  const int is_on_kernel_stack = from->sp < 0;
  return is_on_kernel_stack ? ((const long*)from->sp)[index - IN_REGISTERS] : 0;
}

// Null if there is no such register.
static inline long* spile_find_dwarf_register(struct spile_registers* all, unsigned number) {
  enum { SP = 31, PC = 32 };
  return number < SP ? &all->regs[number] : number == SP ? &all->sp : number == PC ? &all->pc : 0;
}
