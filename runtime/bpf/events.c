// What a handler asks the kernel about perf events and uprobes.
#include "runtime/library/library.h"

extern char spile_perf_events;

// The kernel lets a program read only an event of its own CPU or task.
INLINE word read_event(word index) {
  if (!LOAD_TIME(has_perf_events)) return -1;
  // Some builds of Linux 6.12 lack bpf_perf_event_read_value(). No count is large enough to look like an
  // error.
  const long count = bpf_perf_event_read(&spile_perf_events, index);
  return count < 0 ? -1 : count;
}

static long try_event(word index, const struct loop_constants* events) {
  return stop_if(read_event(events->first + index) != (word)-1);
}

word spile_read_counter(word number) {
  const ref first = number * SPILE_EVENTS_PER_COUNTER;
  const word count = read_event(first + bpf_get_smp_processor_id() % SPILE_EVENTS_PER_COUNTER);
  if (count != (word)-1) return count;
  return read_event(first + REPEAT(SPILE_EVENTS_PER_COUNTER, try_event, first, 0) - 1);
}

INLINE word kernel_word(word address) {
  word value = 0;
  bpf_probe_read_kernel(&value, sizeof value, (const void*)address);
  return value;
}

// While a uprobe's handlers run, the task points to a record of which one it is.
word spile_uprobe_offset(void) {
  const word utask = kernel_word(bpf_get_current_task() + LOAD_TIME(task_utask));
  const word dispatch = kernel_word(utask + LOAD_TIME(utask_dispatch));
  return kernel_word(kernel_word(dispatch + LOAD_TIME(dispatch_uprobe)) + LOAD_TIME(uprobe_place));
}
