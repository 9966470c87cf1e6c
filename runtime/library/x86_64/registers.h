// The registers of x86-64, without the kernel's headers.
#pragma once

enum { SPILE_REORDERS_MEMORY = 0 };

// The kernel's pt_regs.
struct spile_registers {
  long r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, orig_ax, ip, cs, flags, sp, ss;
};

// The members that have a role, here and in pt_regs.
#define SPILE_PC ip
#define SPILE_SP sp
#define SPILE_FIRST_ARGUMENT di
#define SPILE_THIRD_ARGUMENT dx
#define SPILE_SYSTEM_CALL_NUMBER orig_ax
#define SPILE_32_BIT_SIGRETURN 173  // the number of rt_sigreturn(2)

// At a kernel function's entry. The arguments past the sixth are above the return address.
static inline long spile_passed_argument(const struct spile_registers* from, unsigned index) {
  enum { IN_REGISTERS = 6 };
  const long passed[IN_REGISTERS] = {from->di, from->si, from->dx, from->cx, from->r8, from->r9};
  if (index < IN_REGISTERS) return passed[index];
  const int is_on_kernel_stack = from->sp < 0;
  return is_on_kernel_stack ? ((const long*)from->sp)[1 + index - IN_REGISTERS] : 0;
}

// Null if there is no such register.
static inline long* spile_find_dwarf_register(struct spile_registers* all, unsigned number) {
  long* const places[] = {&all->ax,  &all->dx,  &all->cx,  &all->bx,  &all->si,  &all->di,
                          &all->bp,  &all->sp,  &all->r8,  &all->r9,  &all->r10, &all->r11,
                          &all->r12, &all->r13, &all->r14, &all->r15, &all->ip};
  return number < sizeof places / sizeof *places ? places[number] : 0;
}
