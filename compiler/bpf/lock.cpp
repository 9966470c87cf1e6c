// A lock that guards only per-thread arrays is SPILE_THREAD_LOCKS words, each on a cache line of its own.
// While a run holds a word, its slot's `locked` is that word's offset plus 1.
#include "compiler/bpf/subprogram.hpp"

namespace spile::bpf {

void Lock::take(const ir::Instruction& lock) const {
  const std::uint32_t first_word = arena.lock(plan.lock);
  Label held = code.label();
  code.jump_if(slot.get(SLOT_FIELD(locked)) != 0, held);
  Label go_on = code.label();
  Value offset = code.word(0);
  if (!lock.arguments.empty())
    offset = (locals.integer(lock.arguments[0]) & (SPILE_THREAD_LOCKS - 1)) * SPILE_CACHE_LINE;
  code.rarely(code.claim(code.offset(code.arena(first_word), offset), slot.get(SLOT_FIELD(mark))) != 0, [&] {
    const Value taken = code.call(Routine::wait_for_lock, {offset + first_word, slot.get(SLOT_FIELD(mark))});
    if (lock.detail != 0) {
      // A holder on this CPU stands still for as long as this run lasts, unless the run can be preempted.
      const Value holder = code.load(code.offset(code.arena(first_word), offset));
      code.jump_if((taken | (holder ^ slot.get(SLOT_FIELD(mark))) | code.load_time("may_be_preempted")) == 0,
                   go_on);
    }
    code.jump_if(taken == 0, flow.ending(SPILE_SKIPPED));
  });
  slot.set(SLOT_FIELD(locked), offset + 1);
  code.continue_at(go_on);
  // The banks are read under the lock, so that a later holder never fills an older bank.
  if (plan.uses_banks) slot.set(SLOT_FIELD(banks), header_field(HEADER_FIELD(banks)));
  code.continue_at(held);
}

void Lock::release() const {
  Label unlocked = code.label();
  const Value locked = slot.get(SLOT_FIELD(locked));
  code.jump_if(locked == 0, unlocked);
  const std::uint64_t last_word = program.globals[plan.lock].per_thread ? SPILE_THREAD_LOCKS - 1 : 0;
  const Value offset = locked & (last_word * SPILE_CACHE_LINE);
  code.store(0, code.offset(code.arena(arena.lock(plan.lock)), offset));
  slot.set(SLOT_FIELD(locked), 0);
  code.continue_at(unlocked);
}

}  // namespace spile::bpf
