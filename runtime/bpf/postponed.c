// Runs that a lock's holder finishes for handlers that interrupted it.
//
// They hang from the lock's own word, newest first. So one exchange both sees that none is left and frees the
// lock, and a run that comes a moment later finds the lock free.
#include "runtime/library/library.h"

// A postponed run may itself set off a probe, whose run is postponed in turn. This ends such a chain.
enum { MOST_BATCHES = 32 };

INLINE struct spile_slot* slot_at(ref place) { return near(aligned(place, 8)); }
INLINE struct spile_postponed* run_at(ref place) { return near(aligned(place, 8)); }
INLINE ref newest_run(word lock) { return ref_of(lock >> SPILE_LOCK_LINK_SHIFT); }

// The pool starts with a count of the runs that it has given out. They come back in nearly that order, so the
// next one is busy only if the pool is full.
word spile_begin_postponing(ref slot_ref, ref pool, word count, word size) {
  const word turn = __sync_fetch_and_add(near_word(aligned(pool, 8)), 1);
  const ref run = pool + SPILE_CACHE_LINE + (turn & (count - 1)) * size;
  if (!__sync_bool_compare_and_swap(&run_at(run)->busy, 0, 1)) return 0;
  struct spile_postponing* postponing = &slot_at(slot_ref)->postponing;
  postponing->run = run;
  postponing->cursor = run + sizeof(struct spile_postponed);
  return run;
}

static long try_to_hang_on(word turn, const struct loop_constants* given) {
  (void)turn;
  struct spile_slot* slot = slot_at(given->first);
  word* lock = near_word(aligned(slot->postponing.lock, 8));
  const word before = *(volatile word*)lock;
  if (before & SPILE_LOCK_CLOSED) return 1;
  run_at(slot->postponing.run)->next = newest_run(before);
  const word holder = before != 0 ? (spile_link)before : slot->mark;
  const word link = (word)link_to(slot->postponing.run) << SPILE_LOCK_LINK_SHIFT;
  if (!__sync_bool_compare_and_swap(lock, before, link | holder)) return 0;
  slot->result = before != 0 ? 1 : 2;
  return 1;
}

word spile_postpone(ref slot_ref, word handler, ref counters) {
  struct spile_slot* slot = slot_at(slot_ref);
  struct spile_postponed* run = run_at(slot->postponing.run);
  run->handler = handler;
  run->counters = counters;
  slot->result = 0;
  REPEAT(MOST_TURNS, try_to_hang_on, slot_ref, 0);
  if (slot->result == 0) hand_over(&run->busy, 0);
  slot->postponing.run = 0;
  return slot->result;
}

// Leaves the lock's runs in `cursor`, or frees the lock if it has none.
static long try_to_take_runs(word turn, const struct loop_constants* given) {
  (void)turn;
  struct spile_slot* slot = slot_at(given->first);
  word* lock = near_word(aligned(slot->postponing.lock, 8));
  const word before = *(volatile word*)lock;
  slot->postponing.cursor = newest_run(before);
  return stop_if(__sync_bool_compare_and_swap(lock, before, newest_run(before) != 0 ? given->second : 0));
}

static long put_oldest_first(word turn, const struct loop_constants* given) {
  (void)turn;
  struct spile_postponing* postponing = &slot_at(given->first)->postponing;
  const ref newest = postponing->cursor;
  if (newest == 0) return 1;
  struct spile_postponed* run = run_at(newest);
  postponing->cursor = run->next;
  run->next = postponing->waiting;
  postponing->waiting = newest;
  return 0;
}

word spile_next_postponed(ref slot_ref, ref fault_message) {
  struct spile_slot* slot = slot_at(slot_ref);
  struct spile_postponing* postponing = &slot->postponing;
  if (postponing->run != 0) {
    struct spile_postponed* finished = run_at(postponing->run);
    if (slot->outcome == SPILE_FAULTED) {
      spile_report_fault(slot_ref, finished->counters, finished->handler, fault_message);
    } else if (slot->staged != 0) {
      spile_send(slot_ref, finished->counters, 0);
    }
    postponing->waiting = finished->next;
    hand_over(&finished->busy, 0);
  }
  if (postponing->waiting == 0) {
    const word closed = ++postponing->batches > MOST_BATCHES ? SPILE_LOCK_CLOSED : 0;
    REPEAT(MOST_TURNS, try_to_take_runs, slot_ref, slot->mark | closed);
    REPEAT(MOST_TURNS, put_oldest_first, slot_ref, 0);
  }
  postponing->run = postponing->waiting;
  postponing->cursor = postponing->run + sizeof(struct spile_postponed);
  return postponing->run != 0;
}
