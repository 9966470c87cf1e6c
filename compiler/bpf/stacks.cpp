#include <linux/bpf.h>

#include "compiler/bpf/instruction_writers.hpp"
#include "platform/bundle/stack_query.hpp"

#define WORK_FIELD(name) (plan.stack_work + offsetof(spile_stack_work, name))

namespace spile::bpf {

using ir::StackQuery;

void StackCache::forget() const {
  if (plan.stack_work == 0) return;
  slot.set(WORK_FIELD(kernel_count), SPILE_NOT_UNWOUND);
  slot.set(WORK_FIELD(user_count), SPILE_NOT_UNWOUND);
}

void StackCache::unwind_kernel_if_wanted() const {
  if (!plan.unwinds_kernel) return;
  code.rarely(slot.get(WORK_FIELD(kernel_count)) == SPILE_UNWINDING_WANTED, [&] {
    Value bytes = code.word(0);
    if (form != abi::Form::triggered) {
      const Value frames = code.offset(slot.pointer, plan.stack_work + SPILE_WORK_FRAMES);
      const std::size_t room = (program.limits.max_backtrace + SPILE_GLUE_FRAMES) * word_size;
      bytes = code.call_helper(BPF_FUNC_get_stack, {code.parameter(0), frames, room, 0});
    }
    code.call(Routine::trim_kernel_frames, {slot.ref(plan.stack_work), bytes, SPILE_OTHER_CODE});
  });
}

// A state machine stops, lets its entry unwind, and goes on. So this ends its block, as a call does.
void Stacks::unwind_kernel() const {
  Label done = code.label();
  code.jump_if(code.compare(LLVMIntSGE, slot.get(WORK_FIELD(kernel_count)), 0), done);
  slot.set(WORK_FIELD(kernel_adjustment), integer(0));
  slot.set(WORK_FIELD(kernel_has_glue), integer(1));
  if (arch().programs.link) slot.set(plan.stack_work + offsetof(spile_wider_work, kernel_caller), integer(2));
  slot.set(WORK_FIELD(kernel_count), SPILE_UNWINDING_WANTED);
  if (form) {
    StackCache{*this}.unwind_kernel_if_wanted();
    return code.continue_at(done);
  }
  slot.set(SLOT_FIELD(state), return_state(flow.block_number()));
  code.leave(1);
  code.place(flow.resumptions[return_state(flow.block_number())] = done);
}

void Stacks::write_text(Routine routine) const {
  if (instruction.result == ir::none) return;
  const bool overlaps = operand(0) == result();
  const Value buffer = slot.ref(overlaps ? plan.spare_string : result_place());
  code.call(routine, {slot.ref(plan.stack_work), instruction.detail, buffer, locals.max_length(result()),
                      locals.either(operand(0))});
  if (overlaps) give(slot.ref(plan.spare_string));
}

void Stacks::query() const {
  const auto work = [&] { return slot.ref(plan.stack_work); };
  switch (static_cast<StackQuery>(instruction.subject)) {
    case StackQuery::unwind:
      if (ir::unwinds_kernel(instruction)) return unwind_kernel();
      return give(code.call(Routine::unwind_user, {work(), integer(0), integer(1), integer(2)}));
    case StackQuery::frames:
      return write_text(ir::asks_of_language(instruction) ? Routine::write_mixed : Routine::write_frames);
    case StackQuery::name: return write_text(Routine::write_name);
    case StackQuery::names: return write_text(Routine::write_names);
    case StackQuery::frame: return give(code.call(Routine::frame, {work(), instruction.detail, integer(0)}));
    case StackQuery::user_address: return give(code.call(Routine::user_address, {}));
    case StackQuery::locate: return give(code.call(Routine::locate, {work(), integer(0)}));
    case StackQuery::find_runtime: return give(code.call(Routine::find_runtime, {work()}));
    case StackQuery::python_frame: return give(code.call(Routine::python_frame, {work()}));
    case StackQuery::unwind_python: return give(code.call(Routine::unwind_python, {work()}));
    case StackQuery::unwind_java: return give(code.call(Routine::unwind_java, {work()}));
    case StackQuery::goroutine: return give(code.call(Routine::goroutine, {work()}));
    case StackQuery::site_is: return;  // a pass has replaced it
  }
}

}  // namespace spile::bpf
