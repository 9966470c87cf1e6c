// What embedded C stands on in a module.
#pragma once

#include "runtime/embedded/usual_headers.h"
#include "runtime/module/guru.h"

// It lies in the handler's slot, as do the arguments, and compiler/module/plan.cpp leaves room for it.
struct context {
  struct spile_run* run;
  const char* last_error;
  const char* last_stmt;
  struct pt_regs *kregs, *uregs, *regs;
  long user_mode_p;
  char error_buffer[MAXSTRINGLEN];
};

static int spile_call_embedded(struct spile_run* run, spile_word position,
                               void (*code)(struct context* context, void* locals), void* locals) {
  struct context* context = spile_near(run->slot + spile_script.context);
  struct pt_regs* registers = run->registers->SPILE_PC != 0 ? (struct pt_regs*)run->registers : NULL;
  context->run = run;
  context->last_error = NULL;
  context->user_mode_p = registers && user_mode(registers);
  context->regs = registers;
  context->kregs = context->user_mode_p ? NULL : registers;
  context->uregs = context->user_mode_p ? registers : NULL;
  code(context, locals);
  return context->last_error ? spile_raise_text(run, position, context->last_error) : 0;
}

// Says whether the call goes on to the next overload, and gives what was said before.
#define SPILE_PASS_ON(does) __atomic_exchange_n(&CONTEXT->run->passes_on, does, __ATOMIC_RELAXED)

#define SPILE_SET_ERROR(...)                                         \
  (spile_snprintf(CONTEXT->error_buffer, MAXSTRINGLEN, __VA_ARGS__), \
   CONTEXT->last_error = CONTEXT->error_buffer)
#define SPILE_SET_FAULT(access, address) SPILE_SET_ERROR(SPILE_FAULT_TEXT, access, address)

#define _stp_target ((int)spile_arena.target_pid)

static __maybe_unused long* spile_dwarf_register(struct spile_run* run, unsigned number) {
  long* place = spile_find_dwarf_register(run->registers, number);
  return place && run->registers->SPILE_PC != 0 ? place : memset(&run->result, 0, sizeof(long));
}

#include "runtime/embedded/interface.h"
