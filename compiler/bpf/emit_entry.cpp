#include <linux/bpf.h>

#include "compiler/bpf/emitter.hpp"

namespace spile::bpf {
namespace {

constexpr std::uint32_t most_turns = 1 << 23;  // bpf_loop's limit
constexpr int machine_rounds = 4;
constexpr std::uint32_t untimed_turns = 64;

}  // namespace

Emitter::Emitter(Code& code, const abi::Bundle& bundle, const ir::CallGraph& calls, const ArenaLayout& layout,
                 std::uint32_t handler, const HandlerPlan& plan)
    : code_(code),
      bundle_(bundle),
      program_(bundle.program),
      calls_(calls),
      layout_(layout),
      handler_index_(handler),
      handler_(bundle.handlers[handler]),
      plan_(plan) {
  if (plan.is_machine()) emit_machine();
}

std::string Emitter::emit_entry(abi::Form form) {
  std::string name =
      "handler_" + std::to_string(handler_index_) + "_" + std::to_string(static_cast<int>(form));
  code_.begin_function(name, 1, true);
  form_ = form;
  slot_ = nullptr;
  Label leave = code_.label();
  Value site = handler_.reads_site ? find_site() : nullptr;
  const auto disabled = [&] { return code_.equals(code_.load(code_.arena(HEADER_FIELD(enabled))), 0); };

  if (plan_.free_blocks != 0) {
    code_.jump_if(disabled(), leave);
    endings_ = {{SPILE_FINISHED, leave}};
    past_blocks_ = code_.label();
    begin_blocks(0, plan_.free_blocks);
    code_.jump(labels_[0]);
    emit_blocks();
    code_.place(past_blocks_);
  }
  if (plan_.free_blocks == plan_.block_count) {
    code_.jump(leave);
  } else {
    endings_ = {{SPILE_FINISHED, code_.label()}};
    claim_slot(leave);
    // After the claim, so that staprun can disable the handlers and then wait for the slots.
    if (form != abi::Form::triggered) {
      code_.rarely(disabled(), [&] {
        set_field(SLOT_FIELD(busy), std::uint64_t{0});
        code_.jump(leave);
      });
    }
    start_run(site);
    if (plan_.is_machine()) {
      run_machine();
    } else {
      begin_blocks(plan_.free_blocks, plan_.block_count);
      code_.jump(labels_[0]);
      emit_blocks();
    }
    end_run(leave);
  }
  code_.place(leave);
  code_.leave(code_.word(0));
  return name;
}

// The verifier knows the source, and drops the ways that are not taken.
Value Emitter::find_site() {
  if (form_ == abi::Form::triggered) return code_.load(code_.as_pointer(code_.parameter(0)));
  Value source = code_.load_time("site_source");
  Value site = code_.unless(code_.equals(source, SPILE_SITE_COOKIE), code_.load_time("site"), [&] {
    return code_.call_helper(BPF_FUNC_get_attach_cookie, {code_.parameter(0)});
  });
  return code_.unless(code_.compare(LLVMIntUGE, source, code_.word(SPILE_SITE_CELL)), site, [&] {
    const auto offset = [&] { return code_.call(Routine::uprobe_offset, {}); };
    code_.store(code_.unless(code_.equals(source, SPILE_SITE_OFFSET), code_.word(0), offset),
                code_.stack_word());
    Value cell =
        code_.call_helper(BPF_FUNC_map_lookup_elem, {code_.load_time("site_cell"), code_.stack_word()});
    return code_.unless(code_.is_set(cell), code_.word(0),
                        [&] { return code_.load(code_.as_pointer(cell), 0, 4); });
  });
}

// The mask and the comparison prove to the verifier that a whole, aligned slot lies at the result.
Value Emitter::slot_at(Value ref, Label if_wrong) {
  ref = code_.apply(LLVMAnd, ref, code_.word(-abi::word_size));
  code_.rarely(code_.compare(LLVMIntUGT, ref, code_.load_time("last_slot")), [&] { code_.jump(if_wrong); });
  return code_.offset(code_.arena(0), ref);
}

// A triggered program gives 1 when it could not run, and staprun tries again.
void Emitter::claim_slot(Label leave) {
  Value cpu = code_.call_helper(BPF_FUNC_get_smp_processor_id);
  Value own =
      code_.add(code_.apply(LLVMMul, cpu, code_.load_time("cpu_slots_size")), code_.load_time("slots"));
  Value first = slot_at(own, leave);
  slot_ = code_.unless(code_.is_set(code_.claim(first, code_.word(1))), first, [&] {
    Value other = code_.call(Routine::claim_any_slot, {cpu});
    code_.rarely(code_.equals(other, 0), [&] {
      if (form_ != abi::Form::triggered) count(offsetof(spile_counters, skipped_for_depth));
      code_.leave(code_.word(form_ == abi::Form::triggered));
    });
    return slot_at(other, leave);
  });
  if (plan_.lock != ir::none) set_field(SLOT_FIELD(mark), code_.add(cpu, 1));
}

void Emitter::start_run(Value site) {
  if (site != nullptr) set_field(SLOT_FIELD(site), site);
  if (plan_.uses_banks && plan_.lock == ir::none) {
    set_field(SLOT_FIELD(banks), code_.load(code_.arena(HEADER_FIELD(banks))));
  }
  if (plan_.ticks) {
    const ir::Limits& limits = program_.limits;
    set_field(SLOT_FIELD(actions_left),
              handler_.interruptible ? limits.max_action_interruptible : limits.max_action);
  }
  for (const auto& [global, place] : plan_.per_hit) set_field(place, std::uint64_t{0});
  forget_stacks();
}

void Emitter::run_machine() {
  for (std::uint32_t number = 0; number < 32; ++number) {
    const std::uint32_t offset = number * abi::word_size;
    if (plan_.registers_read >> number & 1) {
      set_field(plan_.registers + offset, read_register(static_cast<ir::Register>(number)));
    }
    if (plan_.arguments_read >> number & 1) set_field(plan_.arguments + offset, read_argument(number));
  }
  set_field(SLOT_FIELD(state), 2 * plan_.free_blocks);
  set_field(SLOT_FIELD(outcome), std::uint64_t{SPILE_FINISHED});
  if (plan_.functions.size() > 1) {
    set_field(SLOT_FIELD(depth), std::uint64_t{0});
    set_field(SLOT_FIELD(stack_top), slot_ref(plan_.call_stack));
  }
  const auto turn = [&](std::uint32_t turns, Label if_halted) {
    code_.call_helper(BPF_FUNC_loop, {code_.word(turns), step_, code_.stack_word(), code_.word(0)});
    code_.jump_if(code_.equals(field(SLOT_FIELD(state)), halted_state()), if_halted);
    unwind_kernel_if_wanted();
  };
  Label halted = code_.label();
  Label judged = code_.label();
  code_.store(slot_ref(0), code_.stack_word());
  // A short run cannot overload a machine, and does without the cost of the clock.
  const bool timed = program_.limits.overload_protection && form_ != abi::Form::triggered;
  if (timed) {
    turn(untimed_turns, judged);
    set_field(SLOT_FIELD(started_ns), code_.call_helper(BPF_FUNC_ktime_get_ns));
  }
  for (int round = 0; round < machine_rounds; ++round) turn(most_turns, halted);
  raise(ir::Fault::action_limit, handler_.position);

  code_.place(halted);
  if (timed) {
    code_.rarely(code_.is_set(code_.call(Routine::overloaded, {slot_ref(0)})), [&] {
      code_.store(code_.word(0), code_.arena(HEADER_FIELD(faults_left)));
      raise(ir::Fault::overload, handler_.position);
    });
  }
  code_.jump(judged);
  code_.place(judged);
  Value outcome = field(SLOT_FIELD(outcome));
  code_.jump_if(code_.equals(outcome, SPILE_FINISHED), ending(SPILE_FINISHED));
  if (plan_.lock != ir::none) code_.jump_if(code_.equals(outcome, SPILE_SKIPPED), ending(SPILE_SKIPPED));
  code_.jump(ending(SPILE_FAULTED));
}

void Emitter::count(std::size_t counter) {
  code_.add_atomically(code_.word(1), code_.arena(layout_.counters(handler_index_) + counter));
}

// Output is sent before the lock is released, so it arrives in the order in which the globals changed.
void Emitter::end_run(Label leave) {
  const bool triggered = form_ == abi::Form::triggered;
  Value counters = code_.word(layout_.counters(handler_index_));
  Value zero = code_.word(0);
  Label release = code_.label();
  if (endings_.contains(SPILE_SKIPPED)) {
    code_.place(ending(SPILE_SKIPPED));
    if (!triggered) count(offsetof(spile_counters, skipped_for_lock));
    for (const std::size_t offset : {SLOT_FIELD(staged), SLOT_FIELD(progress), SLOT_FIELD(busy)}) {
      set_field(offset, zero);
    }
    code_.leave(code_.word(triggered));
  }
  if (endings_.contains(SPILE_FAULTED)) {
    code_.place(ending(SPILE_FAULTED));
    code_.call(Routine::report_fault,
               {slot_ref(0), counters, code_.word(handler_index_), slot_ref(plan_.fault_message)});
    code_.jump(release);
  }
  code_.place(ending(SPILE_FINISHED));
  if (plan_.prints) {
    code_.jump_if(code_.equals(field(SLOT_FIELD(staged)), 0), release);
    if (plan_.takes_shortcuts) send_whole_output(release);
    code_.call(Routine::send, {slot_ref(0), counters, zero});
  }
  code_.jump(release);

  code_.place(release);
  if (triggered) count(offsetof(spile_counters, triggered_runs));
  if (plan_.lock != ir::none) release_lock();
  set_field(SLOT_FIELD(busy), zero);
  code_.jump(leave);
}

}  // namespace spile::bpf
