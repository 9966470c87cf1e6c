// Tracepoints, and the system calls that two of them stand for.
#include <linux/compat.h>
#include <linux/module.h>
#include <linux/tracepoint.h>
#include <linux/unistd.h>

#include "runtime/module/kernel/parts.h"

enum { CALLS_PER_CONVENTION = 512, ANY_CALL = CALLS_PER_CONVENTION };

struct trace_probe {
  struct spile_probe probe;
  struct tracepoint* point;  // null while it is not registered
  void* function;
  struct notifier_block module_watcher;
  char module[MODULE_NAME_LEN];
  char name[];
};

struct call_probe {
  struct spile_probe probe;
  struct call_probe* next;  // in the order of the sites
};

// By whether it is the return, by whether it is a call of 32-bit programs, and by number.
static struct call_probe* call_probes[2][2][CALLS_PER_CONVENTION + 1];
static bool listens_to_calls[2];

// No tracepoint has more arguments. Those that it does not pass are harmless rubbish.
static void on_tracepoint(void* probe, long a, long b, long c, long d, long e, long f, long g, long h, long i,
                          long j, long k, long l) {
  const long arguments[] = {a, b, c, d, e, f, g, h, i, j, k, l};
  spile_fire(probe, NULL, arguments);
}

static void match_tracepoint(struct tracepoint* point, void* wanted) {
  struct trace_probe* trace = wanted;
  if (trace->point || strcmp(point->name, trace->name) != 0) return;
  if (tracepoint_probe_register(point, trace->function, trace) == 0) trace->point = point;
}

static void leave_tracepoint(struct spile_probe* probe) {
  struct trace_probe* trace = container_of(probe, struct trace_probe, probe);
  if (trace->point) tracepoint_probe_unregister(trace->point, trace->function, trace);
  trace->point = NULL;
}

// The kernel also calls this for the modules that are there when it starts and stops being called.
static int on_traced_module(struct notifier_block* watcher, unsigned long state, void* changed) {
  struct trace_probe* trace = container_of(watcher, struct trace_probe, module_watcher);
  const struct module* module = ((struct tp_module*)changed)->mod;
  if (strcmp(module->name, trace->module) != 0) return NOTIFY_DONE;
  if (state == MODULE_STATE_GOING) leave_tracepoint(&trace->probe);
  for (unsigned index = 0; state == MODULE_STATE_COMING && index < module->num_tracepoints; ++index)
    match_tracepoint(tracepoint_ptr_deref(&module->tracepoints_ptrs[index]), trace);
  return NOTIFY_DONE;
}

static void leave_traced_module(struct spile_probe* probe) {
  unregister_tracepoint_module_notifier(&container_of(probe, struct trace_probe, probe)->module_watcher);
}

static int add_trace_probe(const struct spile_attachment* request, const char* name, void* function) {
  const size_t name_size = strlen(name) + 1;
  struct trace_probe* trace = spile_new_probe(sizeof *trace + name_size, request);
  if (!trace) return -ENOMEM;
  memcpy(trace->name, name, name_size);
  trace->function = function;
  if (!request || request->module[0] == '\0') {
    for_each_kernel_tracepoint(match_tracepoint, trace);
    trace->probe.detach = leave_tracepoint;
    return trace->point ? 0 : -ENOENT;
  }
  strscpy(trace->module, request->module, sizeof trace->module);
  trace->module_watcher.notifier_call = on_traced_module;
  const int result = register_tracepoint_module_notifier(&trace->module_watcher);
  if (result == 0) trace->probe.detach = leave_traced_module;
  return result;
}

int spile_attach_tracepoint(const struct spile_attachment* request) {
  return add_trace_probe(request, request->name, on_tracepoint);
}

int spile_listen(const char* name, void* function) { return add_trace_probe(NULL, name, function); }

static __always_inline void fire_call_probes(bool on_return, struct pt_regs* registers) {
  struct call_probe* const* by_number = call_probes[on_return][in_compat_syscall()];
  unsigned number = registers->SPILE_SYSTEM_CALL_NUMBER;
  // A return from a signal handler wipes the call's number.
  if (on_return && unlikely(registers->SPILE_SYSTEM_CALL_NUMBER == -1))
    number = in_compat_syscall() ? SPILE_32_BIT_SIGRETURN : __NR_rt_sigreturn;
  const struct call_probe* own = number < CALLS_PER_CONVENTION ? READ_ONCE(by_number[number]) : NULL;
  const struct call_probe* any = READ_ONCE(by_number[ANY_CALL]);
  while (own || any) {
    const struct call_probe** first = !any || (own && own->probe.site < any->probe.site) ? &own : &any;
    spile_fire(&(*first)->probe, registers, NULL);
    *first = READ_ONCE((*first)->next);
  }
}

static void on_call(void* unused, struct pt_regs* registers, long number) {
  fire_call_probes(false, registers);
}

static void on_call_return(void* unused, struct pt_regs* registers, long result) {
  fire_call_probes(true, registers);
}

int spile_attach_system_call(const struct spile_attachment* request) {
  const bool on_return = request->on_return;
  const int number = request->system_call.number;
  if (number >= CALLS_PER_CONVENTION) return -ERANGE;
  if (!listens_to_calls[on_return]) {
    const int result =
        on_return ? spile_listen("sys_exit", on_call_return) : spile_listen("sys_enter", on_call);
    if (result != 0) return result;
    listens_to_calls[on_return] = true;
  }
  struct call_probe* call = spile_new_probe(sizeof *call, request);
  if (!call) return -ENOMEM;
  struct call_probe** end =
      &call_probes[on_return][request->system_call.is_32_bit != 0][number < 0 ? ANY_CALL : number];
  while (*end) end = &(*end)->next;
  smp_store_release(end, call);
  return 0;
}
