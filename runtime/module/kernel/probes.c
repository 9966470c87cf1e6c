// The list of everything that is attached.
#include <linux/slab.h>
#include <linux/tracepoint.h>

#include "runtime/module/kernel/parts.h"

static LIST_HEAD(probes);  // the latest first
spile_word spile_cgroup;

void* spile_new_probe(size_t size, const struct spile_attachment* request) {
  struct spile_probe* probe = kzalloc(size, GFP_KERNEL);
  if (!probe) return NULL;
  if (request) {
    probe->handler = &spile_script.handlers[request->handler];
    probe->site = request->site;
    probe->cgroup = request->kind == SPILE_TIMER || request->kind == SPILE_PACKET ? 0 : spile_cgroup;
  }
  list_add(&probe->link, &probes);
  return probe;
}

int spile_attach(const struct spile_attachment* request) {
  if (spile_is_closing || request->handler >= spile_script.handler_count ||
      !spile_script.handlers[request->handler].body || request->name[sizeof request->name - 1] != '\0' ||
      request->module[sizeof request->module - 1] != '\0')
    return -EINVAL;
  switch (request->kind) {
    case SPILE_KERNEL_CODE: return spile_attach_kernel_code(request);
    case SPILE_USER_CODE: return spile_attach_user_code(request);
    case SPILE_TRACEPOINT: return spile_attach_tracepoint(request);
    case SPILE_SYSTEM_CALL: return spile_attach_system_call(request);
    case SPILE_TIMER: return spile_attach_timer(request);
    case SPILE_COUNTER: return spile_attach_counter(request);
    case SPILE_PACKET: return spile_attach_packet(request);
    case SPILE_FOLDER: return spile_attach_folder(request);
    case SPILE_FILE: return spile_attach_file(request);
    default: return -EINVAL;
  }
}

void spile_detach_all(void) {
  WRITE_ONCE(spile_is_closing, true);
  if (list_empty(&probes)) return;
  spile_detach_kernel_code();
  struct spile_probe* probe = NULL;
  list_for_each_entry(probe, &probes, link) {
    if (probe->detach) probe->detach(probe);
  }
  // This waits for RCU too, and with that for the handlers of packets.
  tracepoint_synchronize_unregister();
  spile_finish_user_code();
  while (!list_empty(&probes)) {
    probe = list_first_entry(&probes, struct spile_probe, link);
    list_del(&probe->link);
    kfree(probe);
  }
}
