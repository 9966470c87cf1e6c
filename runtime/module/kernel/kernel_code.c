// Probes in the code of the kernel and its modules.
#include <linux/kprobes.h>
#include <linux/module.h>
#include <linux/mutex.h>

#include "runtime/module/kernel/parts.h"

#ifdef CONFIG_KRETPROBES

enum { DETACHED_AT_ONCE = 1024 };

struct code_probe {
  struct spile_probe probe;
  struct list_head link;
  struct kretprobe hook;  // of which a probe that is not on the return uses only `kp`
  struct spile_kernel_code place;
  bool on_return, is_registered;
  char name[];
};

static LIST_HEAD(code_probes);
static DEFINE_MUTEX(code_probes_lock);
static bool watches_modules;

static int on_instruction(struct kprobe* hook, struct pt_regs* registers) {
  spile_fire(&container_of(hook, struct code_probe, hook.kp)->probe, registers, NULL);
  return 0;
}

static int on_function_return(struct kretprobe_instance* call, struct pt_regs* registers) {
  struct kretprobe* hook = get_kretprobe(call);
  if (hook) spile_fire(&container_of(hook, struct code_probe, hook)->probe, registers, NULL);
  return 0;
}

static int register_code_probe(struct code_probe* code) {
  code->hook = (struct kretprobe){.handler = on_function_return, .maxactive = code->place.pending_returns};
  struct kprobe* hook = &code->hook.kp;
  if (code->place.address != 0) {
    hook->addr = (kprobe_opcode_t*)code->place.address;
  } else {
    hook->symbol_name = code->name;
    hook->offset = code->place.symbol_offset;
  }
  hook->pre_handler = code->on_return ? NULL : on_instruction;
  const int result = code->on_return ? register_kretprobe(&code->hook) : register_kprobe(hook);
  code->is_registered = result == 0;
  return result;
}

static void note_unregistered(struct code_probe* code) {
  code->is_registered = false;
  spile_misses[code->probe.handler - spile_script.handlers].undelivered +=
      code->hook.nmissed + code->hook.kp.nmissed;
}

static void move_to_new_module(struct code_probe* code) {
  if (code->is_registered) {
    code->on_return ? unregister_kretprobe(&code->hook) : unregister_kprobe(&code->hook.kp);
    note_unregistered(code);
  }
  code->place.address = 0;
  register_code_probe(code);
}

static int on_module_change(struct notifier_block* watcher, unsigned long state, void* changed) {
  if (state != MODULE_STATE_COMING) return NOTIFY_DONE;
  const char* name = ((struct module*)changed)->name;
  const size_t length = strlen(name);
  struct code_probe* code = NULL;
  mutex_lock(&code_probes_lock);
  list_for_each_entry(code, &code_probes, link) {
    if (strncmp(code->name, name, length) == 0 && code->name[length] == ':') move_to_new_module(code);
  }
  mutex_unlock(&code_probes_lock);
  return NOTIFY_DONE;
}

// After the notifier of kprobes, from which they learn where the module must not be probed.
static struct notifier_block module_watcher = {.notifier_call = on_module_change, .priority = -1};

int spile_attach_kernel_code(const struct spile_attachment* request) {
  const size_t name_size = strlen(request->name) + 1;
  struct code_probe* code = spile_new_probe(sizeof *code + name_size, request);
  if (!code) return -ENOMEM;
  code->place = request->kernel_code;
  code->on_return = request->on_return;
  memcpy(code->name, request->name, name_size);
  const bool is_in_module = request->module[0] != '\0';
  if (is_in_module && !watches_modules) watches_modules = register_module_notifier(&module_watcher) == 0;

  mutex_lock(&code_probes_lock);
  int result = register_code_probe(code);
  if (result == -ENOENT && is_in_module) result = 0;  // it waits for the module
  if (result == 0) list_add_tail(&code->link, &code_probes);
  mutex_unlock(&code_probes_lock);
  return result;
}

// The kernel waits for handlers once for each call, so each takes many probes.
static void unregister_code_probes(bool on_return) {
  static void* batch[DETACHED_AT_ONCE];
  int count = 0;
  struct code_probe* code = NULL;
  list_for_each_entry(code, &code_probes, link) {
    if (code->is_registered && code->on_return == on_return) {
      note_unregistered(code);
      batch[count++] = on_return ? (void*)&code->hook : &code->hook.kp;
    }
    if (count < DETACHED_AT_ONCE && !list_is_last(&code->link, &code_probes)) continue;
    on_return ? unregister_kretprobes((struct kretprobe**)batch, count)
              : unregister_kprobes((struct kprobe**)batch, count);
    count = 0;
  }
}

void spile_detach_kernel_code(void) {
  if (watches_modules) unregister_module_notifier(&module_watcher);
  watches_modules = false;
  unregister_code_probes(false);
  unregister_code_probes(true);
  INIT_LIST_HEAD(&code_probes);
}

#else

int spile_attach_kernel_code(const struct spile_attachment* request) { return -EOPNOTSUPP; }
void spile_detach_kernel_code(void) {}

#endif
