// The slow paths of a handler's run: slots, locks, output and faults.
#include "runtime/library/library.h"

enum {
  SLOTS_TRIED = 4 * SPILE_SLOTS_PER_CPU,
  LOCK_RETRIES = MOST_TURNS,  // a holder on a virtual CPU can be paused for a tenth of a second
  OVERLOAD_PERIOD_NS = 1000000000,
};

// Other CPUs' slots serve as well as this one's, which preempted and sleeping handlers can all hold.
word spile_claim_any_slot(word cpu) {
  BOUNDED for (word step = 1; step < SLOTS_TRIED; ++step) {
    const word number = (cpu * SPILE_SLOTS_PER_CPU + step) % spile_arena.slot_count;
    const ref slot = spile_arena.slots + number * spile_arena.slot_size;
    if (__sync_bool_compare_and_swap(near_word(aligned(slot, 8)), 0, 1)) return slot;
  }
  return 0;
}

static long try_lock(word index, const struct loop_constants* attempt) {
  (void)index;
  word* lock = near(aligned(attempt->first, 8));
  return stop_if(*(volatile word*)lock == 0 && __sync_bool_compare_and_swap(lock, 0, attempt->second));
}

// A holder on this CPU cannot run while we wait. So otherwise our mark in the lock means that we took it.
word spile_wait_for_lock(ref lock, word mark) {
  if (*(volatile word*)near(lock) == mark) return 0;
  const word turns = REPEAT(LOCK_RETRIES, try_lock, lock, mark);
  return turns < LOCK_RETRIES || *(volatile word*)near(lock) == mark;
}

// Once a part of a run's output is lost the rest is dropped too, and staprun discards the start.
word spile_send(ref slot_ref, ref counters, word unfinished) {
  struct spile_slot* slot = (void*)((char*)&spile_arena + bounded(slot_ref, LOAD_TIME(last_slot)));
  word progress = slot->progress;
  if (!(progress & SPILE_RECORD_LOST)) {
    slot->record = slot_ref | progress | unfinished;
    progress = SPILE_RECORD_CONTINUES;
    const word size = bounded(slot->staged + sizeof slot->record, LOAD_TIME(record_limit));
    if (bpf_ringbuf_output(&spile_ring, &slot->record, size, 0) != 0) {
      __sync_fetch_and_add(&((struct spile_counters*)near(aligned(counters, 8)))->lost_outputs, 1);
      progress = SPILE_RECORD_LOST;
    }
  }
  slot->progress = unfinished ? progress : 0;
  slot->staged = 0;
  return 0;
}

// Sends what the handler printed before, then the fault.
word spile_report_fault(ref slot_ref, ref counters, word handler, ref message) {
  struct spile_slot* slot = near(slot_ref);
  __sync_fetch_and_add(&((struct spile_counters*)near(aligned(counters, 8)))->faults, 1);
  if ((long)__sync_fetch_and_add(&spile_arena.faults_left, -1) <= 0) spile_arena.enabled = 0;
  spile_send(slot_ref, counters, SPILE_RECORD_UNFINISHED);
  const ref item_ref = slot_ref + sizeof *slot;
  word* item = near(item_ref);
  item[0] = handler << SPILE_ITEM_SHIFT | SPILE_ITEM_FAULT;
  item[1] = slot->fault;
  item[2] = slot->fault_value;
  slot->staged = 24 + spile_string_copy(item_ref + 24, (slot->fault & 0xff) == 0 ? message : 0);
  return spile_send(slot_ref, counters, 0);
}

word spile_request_exit(void) {
  spile_arena.exit_requested = 1;
  spile_arena.enabled = 0;
  return bpf_ringbuf_output(&spile_ring, spile_arena.nothing, 8, BPF_RB_FORCE_WAKEUP);
}

// Whether the handlers that use this slot took more than half of the last second or so.
word spile_overloaded(ref slot_ref) {
  struct spile_slot* slot = near(slot_ref);
  const word now = bpf_ktime_get_ns();
  if (slot->period_start_ns == 0) slot->period_start_ns = slot->started_ns;
  const word period = now - slot->period_start_ns;
  const word spent = slot->period_spent_ns += now - slot->started_ns;
  if (period < OVERLOAD_PERIOD_NS) return 0;
  slot->period_start_ns = now;
  slot->period_spent_ns = 0;
  return spent > period / 2;
}
