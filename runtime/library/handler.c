// The slow paths of a handler's run: slots, locks, output and faults.
#include "runtime/library/library.h"

enum {
  LOCK_RETRIES = MOST_TURNS,  // a holder on a virtual CPU can be paused for a tenth of a second
  PATIENT_ROUNDS = 32,
  OVERLOAD_PERIOD_NS = 1000000000,
};

// The search starts from the end, where staprun puts spare slots, and so leaves other CPUs their own for
// longest.
INLINE ref nth_slot_tried(word turn) {
  return spile_arena.slots + (spile_arena.slot_count - 1 - turn) * spile_arena.slot_size;
}

static long try_slot(word turn, const struct loop_constants* unused) {
  (void)unused;
  if (turn >= spile_arena.slot_count) return 1;
  return stop_if(__sync_bool_compare_and_swap(near_word(aligned(nth_slot_tried(turn), 8)), 0, 1));
}

// For when this CPU's first slot is held by a handler that was interrupted, or preempted, or waits for a
// page.
word spile_claim_any_slot(word cpu) {
  BOUNDED for (word step = 1; step < SPILE_SLOTS_PER_CPU; ++step) {
    const ref slot = spile_arena.slots + (cpu * SPILE_SLOTS_PER_CPU + step) * spile_arena.slot_size;
    if (__sync_bool_compare_and_swap(near_word(aligned(slot, 8)), 0, 1)) return slot;
  }
  const word last_turn = REPEAT(at_most(spile_arena.slot_count + 1, MOST_TURNS), try_slot, 0, 0) - 1;
  return last_turn < spile_arena.slot_count ? nth_slot_tried(last_turn) : 0;
}

// The last turn does not try, so that the number of turns tells whether the lock was taken.
static long try_lock(word turn, const struct loop_constants* attempt) {
  word* lock = near(aligned(attempt->first, 8));
  return stop_if(turn < LOCK_RETRIES - 1 && *(volatile word*)lock == 0 &&
                 __sync_bool_compare_and_swap(lock, 0, attempt->second));
}

static long try_lock_for_a_round(word round, const struct loop_constants* attempt) {
  return stop_if(round < PATIENT_ROUNDS - 1 &&
                 REPEAT(LOCK_RETRIES, try_lock, attempt->first, attempt->second) < LOCK_RETRIES);
}

// A lock's mark is its holder's CPU plus 1.
INLINE word has_interrupted_a_handler(word mark) {
  return *near_word(
      aligned(spile_arena.slots + ((mark - 1) * SPILE_SLOTS_PER_CPU + 1) * spile_arena.slot_size, 8));
}

// A holder on this CPU runs again only if the scheduler can take the CPU from us, and even then not if our
// thread has a real-time priority. So once a wait has been in vain, others on this CPU are spared it.
word spile_wait_for_lock(ref lock_ref, word mark) {
  word* lock = near(aligned(lock_ref, 8));
  const word holder = *(volatile word*)lock;
  const word gives_up = !MAY_BE_PREEMPTED || (holder & SPILE_LOCK_WAITED_IN_VAIN) != 0;
  if ((holder & SPILE_LOCK_MARK) == mark && gives_up) return 0;
  if (REPEAT(LOCK_RETRIES, try_lock, lock_ref, mark) < LOCK_RETRIES) return 1;
  const word last_holder = *(volatile word*)lock;
  // Virtual CPUs that share a real one may each run only while another is paused with the lock. Waiting
  // longer is safe unless this run has interrupted one whose lock the holder may be waiting for in turn.
  if (WAITS_IN_ROUNDS && (last_holder & SPILE_LOCK_MARK) != mark && !has_interrupted_a_handler(mark))
    return REPEAT(PATIENT_ROUNDS, try_lock_for_a_round, lock_ref, mark) < PATIENT_ROUNDS;
  if ((last_holder & SPILE_LOCK_MARK) == mark)
    __sync_bool_compare_and_swap(lock, last_holder, last_holder | SPILE_LOCK_WAITED_IN_VAIN);
  return 0;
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
