// What the files of this folder offer each other. A function that gives an int gives 0 or a negative errno.
#pragma once

#include <linux/list.h>
#include <linux/poll.h>
#include <linux/ptrace.h>

#include "platform/bundle/module.h"
#include "runtime/module/script.h"

// The start of what each kind of attachment allocates.
struct spile_probe {
  struct list_head link;
  const struct spile_handler* handler;
  unsigned site;
  spile_word cgroup;                          // in whose tasks alone it fires, or 0
  void (*detach)(struct spile_probe* probe);  // its handler may still be running afterwards
};

// probes.c
extern spile_word spile_cgroup;
// Zeroed, and freed with all the others. Set `detach` once there is something to undo.
void* spile_new_probe(size_t size, const struct spile_attachment* request);
int spile_attach(const struct spile_attachment* request);
void spile_detach_all(void);

int spile_attach_kernel_code(const struct spile_attachment* request);
int spile_attach_user_code(const struct spile_attachment* request);
int spile_attach_tracepoint(const struct spile_attachment* request);
int spile_attach_system_call(const struct spile_attachment* request);
int spile_attach_timer(const struct spile_attachment* request);
int spile_attach_counter(const struct spile_attachment* request);
int spile_attach_packet(const struct spile_attachment* request);
int spile_attach_folder(const struct spile_attachment* request);
int spile_attach_file(const struct spile_attachment* request);
void spile_detach_kernel_code(void);
void spile_finish_user_code(void);

// tracepoints.c: calls `function` at one of the kernel's own tracepoints, until everything is detached.
int spile_listen(const char* name, void* function);

// run.c
extern bool spile_is_closing;
extern struct spile_misses* spile_misses;
// Runs a probe's handler if handlers are enabled. `registers` and `arguments` may be null.
void spile_fire(const struct spile_probe* probe, struct pt_regs* registers, const long* arguments);
// Likewise, where the handler may wait for pages.
void spile_fire_sleepable(const struct spile_probe* probe, struct pt_regs* registers);
// Runs a handler in the calling task, if need be only while they are enabled. Gives -EAGAIN if it was kept
// from running.
int spile_run_now(const struct spile_handler* handler, unsigned site, struct spile_file_text* file,
                  bool only_if_enabled);
void spile_count_skipped(const struct spile_handler* handler);
struct spile_run* spile_current_run(void);

// ring.c
void spile_ring_open(void* memory, size_t size);
__poll_t spile_ring_poll(struct file* file, poll_table* table);
void spile_ring_close(void);

// signals.c
void spile_finish_signals(void);

// guru.c
int spile_name_symbols(const void __user* table);
void spile_forget_symbols(void);
