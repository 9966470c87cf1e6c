// Writes what surrounds the script's own code: the claim of a slot, the run of the machine, and the run's
// end.
#include <fmt/core.h>
#include <linux/bpf.h>
#include <utility>

#include "compiler/bpf/subprogram.hpp"

namespace spile::bpf {
namespace {

constexpr std::uint32_t untimed_turns = 64;

struct Entry : Subprogram {
  void write(Value step) const {
    Label leave = code.label();
    const Value site = handler().reads_site ? ProbeContext{*this}.site() : Value{};
    if (plan.free_blocks != 0) {
      if (plan.counts_without_slot) code.jump_if(is_disabled(), leave);
      flow.endings = {{SPILE_FINISHED, leave}};
      flow.past_blocks = code.label();
      run_blocks(0, plan.free_blocks);
      code.place(flow.past_blocks);
    }
    if (plan.free_blocks != plan.block_count) {
      flow.endings = {{SPILE_FINISHED, code.label()}};
      claim_slot(leave);
      start_run(site);
      if (plan.is_machine()) {
        run_machine(step);
      } else {
        run_blocks(plan.free_blocks, plan.block_count);
      }
      end_run();
    }
    code.continue_at(leave);
    code.leave(0);
  }

 private:
  [[nodiscard]] const abi::Handler& handler() const { return bundle.handlers[handler_index]; }
  [[nodiscard]] bool is_triggered() const { return form == abi::Form::triggered; }
  [[nodiscard]] Value is_disabled() const { return header_field(HEADER_FIELD(enabled)) == 0; }
  void free_slot() const { hand_over(0, slot.pointer, SLOT_FIELD(busy)); }

  void count(std::size_t counter) const {
    code.add_atomically(1, code.arena(arena.counters(handler_index) + counter));
  }

  void run_blocks(std::uint32_t first, std::uint32_t last) const {
    flow.plan_blocks(first, last);
    code.jump(flow.start_of(first));
    write_blocks(first, last);
  }

  // A triggered program gives 1 when it could not run, and staprun tries again.
  void claim_slot(Label leave) const {
    const Value cpu = code.call_helper(BPF_FUNC_get_smp_processor_id);
    // Both ways to a slot end here, so that the verifier finds them alike and checks what follows only once.
    const auto at_distance = [&](Value distance) {
      code.rarely_jump(distance > code.load_time("distance_to_last_slot"), leave);
      return code.offset(code.as_pointer(code.load_time("first_slot")), distance);
    };
    const Value first = at_distance(cpu * code.load_time("cpu_slots_size"));
    slot.pointer = code.unless(code.exchange(1, first) != 0, first, [&] {
      // Asking again spares the usual path a register.
      const Value other =
          code.call(Routine::claim_any_slot, {code.call_helper(BPF_FUNC_get_smp_processor_id)});
      code.rarely(other == 0, [&] {
        if (!is_triggered()) count(offsetof(spile_counters, skipped_for_depth));
        code.leave(is_triggered());
      });
      return at_distance(aligned(other - code.load_time("slots")));
    });
    if (plan.lock != ir::none) slot.mark = cpu + 1;
    if (plan.lock != ir::none && !plan.ends_locked) slot.set(SLOT_FIELD(mark), slot.mark);
    if (is_triggered()) return;
    // This test follows the claim, so that staprun can disable the handlers and then wait for the slots.
    code.rarely(is_disabled(), [&] {
      free_slot();
      code.jump(leave);
    });
  }

  void start_run(Value site) const {
    if (handler().reads_site) slot.set(SLOT_FIELD(site), site);
    if (plan.uses_banks && !plan.ends_locked) slot.set(SLOT_FIELD(banks), header_field(HEADER_FIELD(banks)));
    if (plan.ticks) slot.set(SLOT_FIELD(actions_left), handler().action_limit(program.limits));
    for (const auto& [global, place] : plan.per_hit) slot.set(place, 0);
    // What is loaded from the slot is a plain number to the verifier.
    if (plan.uses_c_memory) slot.set(plan.arena_address, code.arena(0));
    StackCache{*this}.forget();
  }

  void run_machine(Value step) const {
    ProbeContext{*this}.save_for_chunks();
    slot.set(SLOT_FIELD(state), start_state(plan.free_blocks));
    slot.set(SLOT_FIELD(outcome), SPILE_FINISHED);
    if (plan.functions.size() > 1) {
      slot.set(SLOT_FIELD(depth), 0);
      slot.set(SLOT_FIELD(stack_top), slot.ref(plan.call_stack));
    }
    bool is_first = true;
    const auto turn = [&](std::uint32_t turns, Label if_halted) {
      const Value flags = std::exchange(is_first, false) ? code.word(0) : hidden_zero();
      code.call_helper(BPF_FUNC_loop, {turns, step, code.stack_word(), flags});
      code.jump_if(slot.get(SLOT_FIELD(state)) == halted_state(plan), if_halted);
      StackCache{*this}.unwind_kernel_if_wanted();
    };
    Label halted = code.label();
    Label judged = code.label();
    code.store(slot.ref(), code.stack_word());
    // A short run cannot overload a machine, and does without the cost of the clock.
    const bool timed = program.limits.overload_protection && !is_triggered();
    if (timed) {
      turn(untimed_turns, judged);
      slot.set(SLOT_FIELD(started_ns), code.call_helper(BPF_FUNC_ktime_get_ns));
    }
    for (int round = 0; round < machine_rounds; ++round) turn(most_turns, halted);
    flow.raise(ir::Fault::action_limit, handler().position);

    code.place(halted);
    if (timed) {
      code.rarely(code.call(Routine::overloaded, {slot.ref()}) != 0, [&] {
        code.store(0, code.arena(HEADER_FIELD(faults_left)));
        flow.raise(ir::Fault::overload, handler().position);
      });
    }
    code.continue_at(judged);
    const Value outcome = slot.get(SLOT_FIELD(outcome));
    code.jump_if(outcome == SPILE_FINISHED, flow.ending(SPILE_FINISHED));
    if (plan.lock != ir::none) code.jump_if(outcome == SPILE_SKIPPED, flow.ending(SPILE_SKIPPED));
    code.jump(flow.ending(SPILE_FAULTED));
  }

  // Output is sent before the lock is released, so it arrives in the order in which the globals changed.
  void end_run() const {
    const std::uint32_t counters = arena.counters(handler_index);
    Label release = code.label();
    if (flow.endings.contains(SPILE_SKIPPED)) {
      code.place(flow.ending(SPILE_SKIPPED));
      if (!is_triggered()) count(offsetof(spile_counters, skipped_for_lock));
      for (const std::size_t offset : {SLOT_FIELD(staged), SLOT_FIELD(progress)}) slot.set(offset, 0);
      free_slot();
      code.leave(is_triggered());
    }
    if (flow.endings.contains(SPILE_FAULTED)) {
      code.place(flow.ending(SPILE_FAULTED));
      code.call(Routine::report_fault, {slot.ref(), counters, handler_index, slot.ref(plan.fault_message)});
      code.jump(release);
    }
    code.place(flow.ending(SPILE_FINISHED));
    if (plan.prints && !plan.prints_at_once) {
      code.jump_if(slot.get(SLOT_FIELD(staged)) == 0, release);
      if (plan.takes_shortcuts) send_whole_output(release);
      code.call(Routine::send, {slot.ref(), counters, 0});
    }
    code.continue_at(release);
    if (is_triggered()) count(offsetof(spile_counters, triggered_runs));
    if (plan.lock != ir::none) Lock{*this}.release();
    free_slot();
  }

  // Does what spile_send() does when no part of the output has been sent. In any other case, and if the ring
  // is full, control goes on below, where that routine tries again and counts a loss.
  void send_whole_output(Label sent) const {
    Label general = code.label();
    code.rarely_jump(slot.get(SLOT_FIELD(progress)) != 0, general);
    const Value staged = slot.get(SLOT_FIELD(staged));
    code.rarely_jump(staged > arena.stage_size(), general);
    slot.set(SLOT_FIELD(record), 0);
    const Value record = code.offset(slot.pointer, SLOT_FIELD(record));
    const Value failed =
        code.call_helper(BPF_FUNC_ringbuf_output, {code.load_time("ring"), record, staged + word_size, 0});
    code.rarely_jump(failed != 0, general);
    slot.set(SLOT_FIELD(staged), 0);
    code.jump(sent);
    code.place(general);
  }
};

}  // namespace

std::string write_entry(const Handler& handler, abi::Form form, Value step) {
  std::string name = fmt::format("handler_{}_{}", handler.handler_index, static_cast<int>(form));
  handler.code.begin_function(name, 1, true);
  Slot slot(handler.code);
  Locals locals(handler, slot);
  Flow flow(handler, slot);
  Entry{{handler, slot, locals, flow, form}}.write(step);
  return name;
}

}  // namespace spile::bpf
