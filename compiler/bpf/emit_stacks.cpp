#include <linux/bpf.h>

#include "compiler/bpf/emitter.hpp"
#include "platform/bundle/stack_query.hpp"

#define WORK_FIELD(name) (plan_.stack_work + offsetof(spile_stack_work, name))

namespace spile::bpf {

using ir::StackQuery;

void Emitter::forget_stacks() {
  if (plan_.stack_work == 0) return;
  set_field(WORK_FIELD(kernel_count), code_.word(SPILE_NOT_UNWOUND));
  set_field(WORK_FIELD(user_count), code_.word(SPILE_NOT_UNWOUND));
}

// Only an entry can do this, since the helper takes the program's context.
void Emitter::unwind_kernel_if_wanted() {
  if (!plan_.unwinds_kernel) return;
  code_.rarely(code_.equals(field(WORK_FIELD(kernel_count)), SPILE_UNWINDING_WANTED), [&] {
    Value bytes = code_.word(0);
    if (form_ != abi::Form::triggered) {
      Value frames = code_.offset(slot_, code_.word(plan_.stack_work + SPILE_WORK_FRAMES));
      Value room = code_.word((program_.limits.max_backtrace + SPILE_GLUE_FRAMES) * abi::word_size);
      bytes = code_.call_helper(BPF_FUNC_get_stack, {code_.parameter(0), frames, room, bytes});
    }
    code_.call(Routine::trim_kernel_frames,
               {slot_ref(plan_.stack_work), bytes, code_.word(SPILE_OTHER_CODE)});
  });
}

// A state machine stops, lets its entry unwind, and goes on. So this ends its block, as a call does.
void Emitter::unwind_kernel(const Instruction& instruction) {
  Label done = code_.label();
  code_.jump_if(code_.compare(LLVMIntSGE, field(WORK_FIELD(kernel_count)), code_.word(0)), done);
  set_field(WORK_FIELD(kernel_adjustment), integer(instruction.arguments[0]));
  set_field(WORK_FIELD(kernel_has_glue), integer(instruction.arguments[1]));
  set_field(WORK_FIELD(kernel_count), code_.word(SPILE_UNWINDING_WANTED));
  if (form_) {
    unwind_kernel_if_wanted();
    code_.jump(done);
  } else {
    set_field(SLOT_FIELD(state), resumptions_.emplace_back(2 * block_number_ + 1, done).first);
    code_.leave(code_.word(1));
  }
  code_.place(done);
}

void Emitter::write_stack_text(const Instruction& instruction, Routine routine) {
  if (instruction.result == ir::none) return;
  const ir::Operand result = ir::Operand::local(instruction.result);
  const ir::Operand argument = instruction.arguments[0];
  Value buffer = argument == result ? slot_ref(plan_.spare_string) : string(result);
  code_.call(routine, {slot_ref(plan_.stack_work), code_.word(instruction.detail), buffer,
                       code_.word(max_length(program_, function_->code, result)),
                       is_string(argument) ? string(argument) : integer(argument)});
  if (argument == result) give(instruction, slot_ref(plan_.spare_string));
}

void Emitter::emit_stack_query(const Instruction& instruction) {
  const auto argument = [&](std::size_t index) { return integer(instruction.arguments[index]); };
  const auto work = [&] { return slot_ref(plan_.stack_work); };
  switch (static_cast<StackQuery>(instruction.subject)) {
    case StackQuery::unwind:
      if (ir::unwinds_kernel(instruction)) return unwind_kernel(instruction);
      code_.call(Routine::unwind_user, {work(), argument(0), argument(1), argument(2)});
      return;
    case StackQuery::frames: return write_stack_text(instruction, Routine::write_frames);
    case StackQuery::name: return write_stack_text(instruction, Routine::write_name);
    case StackQuery::names: return write_stack_text(instruction, Routine::write_names);
    case StackQuery::frame:
      return give(instruction,
                  code_.call(Routine::frame, {work(), code_.word(instruction.detail), argument(0)}));
    case StackQuery::user_address: return give(instruction, code_.call(Routine::user_address, {}));
    case StackQuery::locate: return give(instruction, code_.call(Routine::locate, {work(), argument(0)}));
    case StackQuery::site_is: return;
  }
}

}  // namespace spile::bpf
