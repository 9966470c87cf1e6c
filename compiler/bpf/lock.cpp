// A lock that guards only per-thread arrays is SPILE_THREAD_LOCKS words, each on a cache line of its own.
// While a run holds a word, its slot's `locked` is that word's offset plus 1.
#include <fmt/core.h>
#include <linux/bpf.h>

#include "compiler/bpf/subprogram.hpp"

namespace spile::bpf {

void Lock::claim(const ir::Instruction& lock, const std::function<void(Value)>& if_unavailable) const {
  const std::uint32_t first_word = arena.lock(plan.lock);
  Label held = code.label();
  if (plan.may_lock_again) code.jump_if(slot.get(SLOT_FIELD(locked)) != 0, held);
  Label go_on = code.label();
  Value offset = code.word(0);
  // as_number() keeps LLVM from working the offset out before earlier calls, across which few registers last.
  if (!lock.arguments.empty())
    offset =
        (code.as_number(locals.integer(lock.arguments[0])) & (SPILE_THREAD_LOCKS - 1)) * SPILE_CACHE_LINE;
  const Value word = code.offset(code.arena(first_word), offset);
  code.rarely(code.claim(word, mark()) != 0, [&] {
    const Value taken = code.call(Routine::wait_for_lock, {offset + first_word, mark()});
    if (lock.detail != 0) {
      // A holder on this CPU stands still for as long as this run lasts, unless the run can be preempted.
      const Value holder = code.load(word) & SPILE_LOCK_MARK;
      code.jump_if((taken | (holder ^ mark()) | code.load_time("may_be_preempted")) == 0, go_on);
    }
    code.rarely(taken == 0, [&] { if_unavailable(offset); });
  });
  if (plan.ends_locked) {
    slot.lock_word = word;
  } else {
    slot.set(SLOT_FIELD(locked), offset + 1);
  }
  code.continue_at(go_on);
  // The banks are read under the lock, so that a later holder never fills an older bank.
  if (plan.uses_banks) slot.set(SLOT_FIELD(banks), header_field(HEADER_FIELD(banks)));
  code.continue_at(held);
}

void Lock::take(const ir::Instruction& lock) const {
  claim(lock, [&](Value) { code.jump(flow.ending(SPILE_SKIPPED)); });
}

Value Lock::try_to_take(const ir::Instruction& lock) const {
  Code::Join taken(code);
  claim(lock, [&](Value offset) {
    const layout::PostponedPool& pool = arena.postponed_pool();
    slot.set(POSTPONING_FIELD(lock), offset + arena.lock(plan.lock));
    code.jump_if(code.call(Routine::begin_postponing, {slot.ref(), pool.place, pool.count, pool.size}) == 0,
                 flow.ending(SPILE_SKIPPED));
    taken.arrive(0);
  });
  taken.arrive(1);
  return taken.value();
}

void Lock::keep(ir::Operand value) const {
  const Value cursor = slot.get(POSTPONING_FIELD(cursor));
  if (locals.is_string(value))
    return slot.set(POSTPONING_FIELD(cursor),
                    cursor + code.call(Routine::string_copy, {cursor, locals.string(value)}));
  slot.set(POSTPONING_FIELD(cursor), cursor + word_size);
  code.call(Routine::write_word, {cursor, locals.integer(value)});
}

void Lock::take_kept(const ir::Instruction& kept) const {
  const Value cursor = slot.get(POSTPONING_FIELD(cursor));
  const bool is_string = locals.is_string(kept.arguments[0]);
  const Value size =
      is_string ? code.call(Routine::string_words, {cursor}) << word_shift : code.word(word_size);
  slot.set(POSTPONING_FIELD(cursor), cursor + size);
  locals.assign(kept.result, is_string ? cursor : code.call(Routine::read_word, {cursor}));
}

// If the holder has gone meanwhile, this run gets the lock, and finishes its own work as it releases that.
void Lock::postpone() const {
  const Value outcome =
      code.call(Routine::postpone, {slot.ref(), handler_index, arena.counters(handler_index)});
  code.jump_if(outcome == 0, flow.ending(SPILE_SKIPPED));
  code.rarely(outcome != 1, [&] {
    slot.set(SLOT_FIELD(locked), slot.get(POSTPONING_FIELD(lock)) - arena.lock(plan.lock) + 1);
  });
}

void Lock::release() const {
  if (plan.ends_locked) return hand_over(0, slot.lock_word);
  Label unlocked = code.label();
  const Value locked = slot.get(SLOT_FIELD(locked));
  code.jump_if(locked == 0, unlocked);
  const Value offset = program.globals[plan.lock].per_thread
                           ? locked & (std::uint64_t{SPILE_THREAD_LOCKS - 1} * SPILE_CACHE_LINE)
                           : code.word(0);
  const Value word = code.offset(code.arena(arena.lock(plan.lock)), offset);
  if (arena.finishers().contains(plan.lock)) {
    const Value own = mark();
    code.rarely(code.claim(word, 0, own) != own, [&] { finish_postponed_runs(offset); });
  } else {
    hand_over(0, word);
  }
  slot.set(SLOT_FIELD(locked), 0);
  code.continue_at(unlocked);
}

// This run is over, so the others can have its slot.
void Lock::finish_postponed_runs(Value offset) const {
  Label done = code.label();
  slot.set(POSTPONING_FIELD(lock), offset + arena.lock(plan.lock));
  for (const std::size_t field :
       {POSTPONING_FIELD(run), POSTPONING_FIELD(waiting), POSTPONING_FIELD(batches)})
    slot.set(field, 0);
  code.store(slot.ref(), code.stack_word());
  for (int round = 0; round < machine_rounds; ++round) {
    code.call_helper(BPF_FUNC_loop, {most_turns, code.load_time(fmt::format("finisher_{}", plan.lock)),
                                     code.stack_word(), hidden_zero()});
    code.jump_if(slot.get(POSTPONING_FIELD(run)) == 0, done);
  }
  const std::uint64_t position = bundle.handlers[handler_index].position;
  slot.set(SLOT_FIELD(fault),
           position << SPILE_FAULT_POSITION_SHIFT | static_cast<std::uint64_t>(ir::Fault::action_limit));
  code.call(Routine::report_fault, {slot.ref(), arena.counters(handler_index), handler_index, 0});
  hand_over(0, code.offset(code.arena(arena.lock(plan.lock)), offset));
  code.continue_at(done);
}

}  // namespace spile::bpf
