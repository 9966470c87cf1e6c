// Each function has one frame at a fixed place. A call that may come back to the caller saves the caller's
// frame on a stack first.
#include "compiler/bpf/instruction_writers.hpp"

namespace spile::bpf {

void Calls::call() const {
  const FunctionPlan& callee = plan.functions[plan.function_index.at(instruction.subject)];
  const bool may_reenter = callee.code.counts_nesting && calls.reaches(callee.id, flow.function().id);
  if (callee.code.counts_nesting) {
    const Value depth = slot.get(SLOT_FIELD(depth));
    raise_if(depth >= program.limits.max_nesting, ir::Fault::nesting_limit);
    slot.set(SLOT_FIELD(depth), depth + 1);
  }
  if (may_reenter) move_frame(true);
  pass_arguments(callee);
  const std::uint32_t state = return_state(flow.block_number());
  slot.set(callee.integers.offset, state);
  code.jump(flow.way_to(callee.first_block));

  code.place(flow.resumptions[state] = code.label());
  if (may_reenter) move_frame(false);
  if (callee.code.counts_nesting) slot.set(SLOT_FIELD(depth), slot.get(SLOT_FIELD(depth)) + -1);
  code.rarely(slot.get(SLOT_FIELD(outcome)) != SPILE_FINISHED, [&] {
    slot.set(SLOT_FIELD(outcome), SPILE_FINISHED);
    if (instruction.detail != 0) {
      const Value kind = code.load(slot.pointer, SLOT_FIELD(fault), sizeof(ir::Fault));
      slot.set(SLOT_FIELD(fault), kind | std::uint64_t{instruction.position} << SPILE_FAULT_POSITION_SHIFT);
    }
    flow.pass_fault_on();
  });
  give(callee.code.result == ir::Type::string ? slot.ref(plan.result_string) : slot.get(SLOT_FIELD(result)));
}

void Calls::pass_arguments(const FunctionPlan& callee) const {
  for (std::size_t index = 0; index < instruction.arguments.size(); ++index) {
    const ir::Operand argument = operand(index);
    const bool as_string = callee.code.locals[index].type == ir::Type::string;
    Value value;
    if (&callee == &flow.function() && argument.is_local() &&
        callee.places[argument.value] != FunctionPlan::in_register) {
      // An earlier argument may have overwritten this one, so it comes from the saved frame.
      const Area& area = as_string ? callee.strings : callee.integers;
      const std::uint32_t below_top = callee.strings.size + (as_string ? 0 : callee.integers.size);
      value = slot.get(SLOT_FIELD(stack_top)) +
              (std::int64_t{callee.places[argument.value]} - area.offset - below_top);
      if (!as_string) value = code.call(Routine::read_word, {value});
    } else {
      value = as_string ? string(index) : integer(index);
    }
    if (as_string) {
      code.call(Routine::string_copy, {slot.ref(callee.places[index]), value});
    } else {
      slot.set(callee.places[index], value);
    }
  }
}

void Calls::move_frame(bool save) const {
  const FunctionPlan& caller = flow.function();
  const std::int64_t size = caller.integers.size + caller.strings.size;
  if (!save) slot.set(SLOT_FIELD(stack_top), slot.get(SLOT_FIELD(stack_top)) + -size);
  std::uint32_t offset = 0;
  for (const Area& area : {caller.integers, caller.strings}) {
    if (area.size == 0) continue;
    const Value saved = slot.get(SLOT_FIELD(stack_top)) + offset;
    const Value live = slot.ref(area.offset);
    code.call(Routine::copy_words, {save ? saved : live, save ? live : saved, area.size / word_size});
    offset += area.size;
  }
  if (save) slot.set(SLOT_FIELD(stack_top), slot.get(SLOT_FIELD(stack_top)) + size);
}

}  // namespace spile::bpf
