#include <asm/ptrace.h>
#include <linux/bpf.h>

#include <algorithm>
#include <array>

#include "compiler/bpf/emitter.hpp"

namespace spile::bpf {
namespace {

using ir::Op;
using ir::Register;

// By ir::Register.
constexpr std::array register_offsets{
    offsetof(pt_regs, rax),     offsetof(pt_regs, rdx),    offsetof(pt_regs, rcx), offsetof(pt_regs, rbx),
    offsetof(pt_regs, rsi),     offsetof(pt_regs, rdi),    offsetof(pt_regs, rbp), offsetof(pt_regs, rsp),
    offsetof(pt_regs, r8),      offsetof(pt_regs, r9),     offsetof(pt_regs, r10), offsetof(pt_regs, r11),
    offsetof(pt_regs, r12),     offsetof(pt_regs, r13),    offsetof(pt_regs, r14), offsetof(pt_regs, r15),
    offsetof(pt_regs, rip),     offsetof(pt_regs, eflags), offsetof(pt_regs, cs),  offsetof(pt_regs, ss),
    offsetof(pt_regs, orig_rax)};
constexpr std::array argument_registers{Register::di, Register::si, Register::dx,
                                        Register::cx, Register::r8, Register::r9};

LLVMOpcode opcode_of(Op op) {
  switch (op) {
    case Op::add: return LLVMAdd;
    case Op::subtract: return LLVMSub;
    case Op::multiply: return LLVMMul;
    case Op::shift_left: return LLVMShl;
    case Op::shift_right: return LLVMAShr;
    case Op::shift_right_unsigned: return LLVMLShr;
    case Op::bit_and: return LLVMAnd;
    case Op::bit_or: return LLVMOr;
    default: return LLVMXor;
  }
}

LLVMIntPredicate predicate_of(Op op) {
  switch (op) {
    case Op::equal: return LLVMIntEQ;
    case Op::not_equal: return LLVMIntNE;
    case Op::less: return LLVMIntSLT;
    case Op::less_equal: return LLVMIntSLE;
    default: return LLVMIntULT;
  }
}

}  // namespace

void Emitter::emit(const Instruction& instruction) {
  const std::vector<ir::Operand>& arguments = instruction.arguments;
  if (ir::access_of(program_, instruction) != 0) return emit_global_access(instruction);
  switch (instruction.op) {
    case Op::copy: {
      const bool of_string = is_string(ir::Operand::local(instruction.result));
      if (of_string && is_short_string(arguments[0])) {
        copy_short_string(arguments[0], slot_, function_->places[instruction.result]);
        return;
      }
      return give(instruction, of_string ? string(arguments[0]) : integer(arguments[0]));
    }
    case Op::select:
      return give(instruction, code_.select(code_.is_set(integer(arguments[0])), integer(arguments[1]),
                                            integer(arguments[2])));
    case Op::divide:
    case Op::remainder:
    case Op::divide_unsigned:
    case Op::remainder_unsigned: return give(instruction, division(instruction));
    case Op::less_unsigned:
    case Op::equal:
    case Op::not_equal:
    case Op::less:
    case Op::less_equal: return give(instruction, code_.as_word(comparison(instruction)));
    case Op::concatenate: return emit_concatenate(instruction);
    case Op::length: return give(instruction, length_of(arguments[0]));
    case Op::byte_at:
      return give(instruction,
                  code_.call(Routine::string_byte, {string(arguments[0]), integer(arguments[1])}));
    case Op::substring:
      return build_string(instruction, [&] {
        code_.call(Routine::put_substring,
                   {writer(), string(arguments[0]), integer(arguments[1]), integer(arguments[2])});
      });
    case Op::format: return emit_format(instruction);
    case Op::print: return emit_print(instruction);
    case Op::bucket: {
      Value handle = integer(arguments[0]);
      Value place =
          code_.add(handle, code_.apply(LLVMMul, integer(arguments[1]), code_.word(abi::word_size)));
      return give(instruction,
                  code_.call(Routine::read_word, {code_.select(code_.is_set(handle), place, handle)}));
    }
    case Op::call: return emit_call(instruction);
    case Op::tick: {
      Value left = code_.add(field(SLOT_FIELD(actions_left)), -instruction.detail);
      set_field(SLOT_FIELD(actions_left), left);
      return raise_if(code_.compare(LLVMIntSLT, left, code_.word(0)), ir::Fault::action_limit, instruction);
    }
    case Op::raise:
      code_.call(Routine::string_copy, {slot_ref(plan_.fault_message), string(arguments[0])});
      raise(ir::Fault::raised, instruction.position);
      return code_.place(code_.label());
    case Op::fault_message: return emit_fault_message(instruction);
    case Op::exit: return give(instruction, code_.call(Routine::request_exit, {}));
    case Op::signal:
      return give(instruction, code_.call_helper(BPF_FUNC_send_signal_thread, {integer(arguments[0])}));
    case Op::context: return give(instruction, context(static_cast<ir::Context>(instruction.detail)));
    case Op::task_name: return emit_task_name(instruction);
    case Op::read_register:
      return give(instruction, read_register(static_cast<Register>(instruction.detail)));
    case Op::argument: return give(instruction, read_argument(instruction.detail));
    case Op::site_string:
    case Op::site_number: {
      Value row = code_.apply(LLVMMul, field(SLOT_FIELD(site)), code_.word(abi::word_size));
      return give(instruction, read_word(code_.add(row, layout_.site_column(instruction))));
    }
    case Op::read_counter:
      return give(instruction, code_.call(Routine::read_counter, {code_.word(instruction.subject)}));
    case Op::address: return give(instruction, code_.load(code_.arena(layout_.address(instruction.subject))));
    case Op::stack: return emit_stack_query(instruction);
    case Op::load: return emit_load(instruction);
    case Op::load_string: return emit_load_string(instruction);
    case Op::lock: return emit_lock(instruction);
    default: return give(instruction, arithmetic(instruction));
  }
}

bool Emitter::is_string(ir::Operand operand) const {
  return operand.kind == ir::Operand::Kind::string ||
         (operand.is_local() && function_->code.locals[operand.value].type == ir::Type::string);
}

Value Emitter::integer(ir::Operand operand) {
  if (!operand.is_local()) return code_.word(operand.value);
  const std::uint32_t place = function_->places[operand.value];
  return place == FunctionPlan::in_register ? in_registers_.at(operand.value) : field(place);
}

Value Emitter::string(ir::Operand operand) {
  if (operand.is_local()) return slot_ref(function_->places[operand.value]);
  return code_.word(
      operand.kind == ir::Operand::Kind::string ? layout_.string(program_.strings[operand.value]) : 0);
}

// Loaded each time: LLVM would keep every distinct sum on the stack.
Value Emitter::slot_ref(std::uint32_t offset) { return code_.add(field(SLOT_FIELD(self)), offset); }

// For a string, `value` is the ref of its text.
void Emitter::give(const Instruction& instruction, Value value) {
  if (instruction.result == ir::none) return;
  const std::uint32_t place = function_->places[instruction.result];
  if (place == FunctionPlan::in_register) {
    in_registers_[instruction.result] = value;
  } else if (is_string(ir::Operand::local(instruction.result))) {
    code_.call(Routine::string_copy, {slot_ref(place), value});
  } else {
    set_field(place, value);
  }
}

Value Emitter::arithmetic(const Instruction& instruction) {
  const LLVMOpcode opcode = opcode_of(instruction.op);
  Value left = integer(instruction.arguments[0]);
  Value right = integer(instruction.arguments[1]);
  if (opcode == LLVMShl || opcode == LLVMAShr || opcode == LLVMLShr)
    right = code_.apply(LLVMAnd, right, code_.word(63));
  return code_.apply(opcode, left, right);
}

// BPF has no signed division before Linux 6.6.
Value Emitter::division(const Instruction& instruction) {
  Value divisor = integer(instruction.arguments[1]);
  if (ir::may_fault(instruction))
    raise_if(code_.equals(divisor, 0), ir::Fault::division_by_zero, instruction);
  Value dividend = integer(instruction.arguments[0]);
  if (instruction.op == Op::divide_unsigned) return code_.apply(LLVMUDiv, dividend, divisor);
  if (instruction.op == Op::remainder_unsigned) return code_.apply(LLVMURem, dividend, divisor);
  Value quotient = code_.call(Routine::divide, {dividend, divisor});
  if (instruction.op == Op::divide) return quotient;
  return code_.apply(LLVMSub, dividend, code_.apply(LLVMMul, quotient, divisor));
}

Value Emitter::comparison(const Instruction& instruction) {
  const ir::Operand left = instruction.arguments[0];
  const ir::Operand right = instruction.arguments[1];
  const LLVMIntPredicate predicate = predicate_of(instruction.op);
  if (!is_string(left)) return code_.compare(predicate, integer(left), integer(right));
  const bool orders = predicate != LLVMIntEQ && predicate != LLVMIntNE;
  Value difference = orders ? nullptr : compare_with_literal(left, right);
  if (difference == nullptr) difference = code_.call(Routine::string_compare, {string(left), string(right)});
  return code_.compare(predicate, difference, code_.word(0));
}

Value Emitter::context(ir::Context which) {
  const auto setting = [&](std::size_t offset) { return code_.load(code_.arena(offset)); };
  switch (which) {
    case ir::Context::pid_tgid: return code_.call_helper(BPF_FUNC_get_current_pid_tgid);
    case ir::Context::uid_gid: return code_.call_helper(BPF_FUNC_get_current_uid_gid);
    case ir::Context::cpu: return code_.call_helper(BPF_FUNC_get_smp_processor_id);
    case ir::Context::task: return code_.call_helper(BPF_FUNC_get_current_task);
    case ir::Context::monotonic_ns: return code_.call_helper(BPF_FUNC_ktime_get_ns);
    case ir::Context::wall_clock_ns: {
      Value now = code_.call_helper(BPF_FUNC_ktime_get_ns);
      return code_.add(now, setting(HEADER_FIELD(wall_clock_offset)));
    }
    case ir::Context::random:
      return code_.apply(LLVMAnd, code_.call_helper(BPF_FUNC_get_prandom_u32), code_.word(UINT32_MAX));
    case ir::Context::target_pid: return setting(HEADER_FIELD(target_pid));
    case ir::Context::staprun_pid: return setting(HEADER_FIELD(staprun_pid));
    case ir::Context::online_cpus: return setting(HEADER_FIELD(online_cpus));
    case ir::Context::timezone_offset: break;
  }
  return setting(HEADER_FIELD(timezone_offset));
}

// A register that the form does not have reads as 0.
Value Emitter::read_register(Register which) {
  const auto number = static_cast<std::size_t>(which);
  if (!form_) return field(plan_.registers + number * abi::word_size);
  Value context = code_.as_pointer(code_.parameter(0));
  if (form_ == abi::Form::registers) return code_.load(context, register_offsets.at(number));
  if (form_ == abi::Form::system_call) {
    if (which == Register::ax) return code_.load(context, abi::word_size);
    return code_.load(code_.as_pointer(code_.load(context)), register_offsets.at(number));
  }
  if (form_ != abi::Form::trampoline) return code_.word(0);
  if (which == Register::ax) {
    code_.call_helper(BPF_FUNC_get_func_ret, {code_.parameter(0), code_.stack_word()});
    return code_.load(code_.stack_word());
  }
  const auto* argument = std::find(argument_registers.begin(), argument_registers.end(), which);
  return argument == argument_registers.end() ? code_.word(0)
                                              : read_argument(argument - argument_registers.begin());
}

// In a trampoline, the helper gives plain numbers where a load would give pointers that allow no arithmetic.
Value Emitter::read_argument(std::uint32_t index) {
  if (!form_) return field(plan_.arguments + index * abi::word_size);
  if (form_ == abi::Form::arguments)
    return code_.load(code_.as_pointer(code_.parameter(0)), index * abi::word_size);
  if (form_ == abi::Form::registers && index < argument_registers.size()) {
    return read_register(argument_registers.at(index));
  }
  if (form_ != abi::Form::trampoline) return code_.word(0);
  code_.call_helper(BPF_FUNC_get_func_arg, {code_.parameter(0), code_.word(index), code_.stack_word()});
  return code_.load(code_.stack_word());
}

// `attempt` gives whether it failed. Waiting for a page with the lock held would stall other handlers.
Value Emitter::read_user_memory(Value address, Value size, const std::function<Value()>& attempt) {
  Value failed = attempt();
  return code_.unless(code_.is_set(failed), failed, [&] {
    return code_.unless(code_.equals(field(SLOT_FIELD(locked)), 0), code_.word(1), [&] {
      code_.call(Routine::fault_in, {address, size});
      return attempt();
    });
  });
}

void Emitter::emit_load(const Instruction& instruction) {
  const bool user = static_cast<ir::Space>(instruction.subject) == ir::Space::user;
  Value address = integer(instruction.arguments[0]);
  Value size = code_.word(instruction.detail);
  const auto attempt = [&] {
    return code_.call_helper(user ? BPF_FUNC_probe_read_user : BPF_FUNC_probe_read_kernel,
                             {code_.stack_word(), size, address});
  };
  Value failed = user ? read_user_memory(address, size, attempt) : attempt();
  raise_if(code_.is_set(failed), user ? ir::Fault::user_read : ir::Fault::kernel_read, instruction, address);
  give(instruction, code_.load(code_.stack_word(), 0, instruction.detail));
}

void Emitter::emit_load_string(const Instruction& instruction) {
  const bool user = static_cast<ir::Space>(instruction.subject) == ir::Space::user;
  Value address = integer(instruction.arguments[0]);
  Value most = integer(instruction.arguments[1]);
  // A failed read must leave the result's old value for the catch block.
  const bool caught = function_->code.blocks[block_number_ - function_->first_block].on_fault != ir::none;
  const bool direct = instruction.result != ir::none && !caught;
  const std::uint32_t buffer = direct ? function_->places[instruction.result] : plan_.spare_string;
  const auto attempt = [&] {
    return code_.call(Routine::load_string, {slot_ref(buffer), address, most, code_.word(user)});
  };
  Value longest = code_.word(program_.limits.max_string_length);
  Value failed = user ? read_user_memory(address, longest, attempt) : attempt();
  raise_if(code_.is_set(failed), user ? ir::Fault::user_read : ir::Fault::kernel_read, instruction, address);
  if (!direct) give(instruction, slot_ref(buffer));
}

}  // namespace spile::bpf
