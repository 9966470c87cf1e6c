// Writes blocks: it hands each instruction to the class for its topic, and does the arithmetic itself.
#include <linux/bpf.h>

#include <stdexcept>

#include "compiler/bpf/instruction_writers.hpp"

namespace spile::bpf {
namespace {

using ir::Op;

constexpr std::uint64_t shift_count_mask = 63;

struct Dispatcher : InstructionWriter {
  void write() const {
    const InstructionWriter& self = *this;
    const std::int64_t detail = instruction.detail;
    switch (instruction.op) {
      case Op::copy: return locals.is_string(result()) ? Strings{self}.copy() : give(integer(0));
      case Op::select: return give(code.select(integer(0) != 0, integer(1), integer(2)));
      case Op::add: return calculate(LLVMAdd);
      case Op::subtract: return calculate(LLVMSub);
      case Op::multiply: return calculate(LLVMMul);
      case Op::divide: return divide(LLVMSDiv);
      case Op::remainder: return divide(LLVMSRem);
      case Op::divide_unsigned: return divide(LLVMUDiv);
      case Op::remainder_unsigned: return divide(LLVMURem);
      case Op::shift_left: return shift(LLVMShl);
      case Op::shift_right: return shift(LLVMAShr);
      case Op::shift_right_unsigned: return shift(LLVMLShr);
      case Op::bit_and: return calculate(LLVMAnd);
      case Op::bit_or: return calculate(LLVMOr);
      case Op::bit_xor: return calculate(LLVMXor);
      case Op::less_unsigned: return compare(LLVMIntULT);
      case Op::equal: return compare(LLVMIntEQ);
      case Op::not_equal: return compare(LLVMIntNE);
      case Op::less: return compare(LLVMIntSLT);
      case Op::less_equal: return compare(LLVMIntSLE);

      case Op::concatenate: return Strings{self}.concatenate();
      case Op::length: return give(Strings{self}.length_of(operand(0)));
      case Op::byte_at: return give(code.call(Routine::string_byte, {string(0), integer(1)}));
      case Op::substring: return Strings{self}.substring();
      case Op::format: return Strings{self}.format();
      case Op::print: return Strings{self}.print();

      case Op::find:
      case Op::insert: return Arrays{self}.find_or_insert();
      case Op::erase: return Arrays{self}.erase();
      case Op::first: return Arrays{self}.first();
      case Op::next: return Arrays{self}.next();
      case Op::key: return Arrays{self}.key();
      case Op::sort: return Arrays{self}.sort();
      case Op::clear: return Cells{self}.clear();
      case Op::get: return Cells{self}.get();
      case Op::set: return Cells{self}.set();
      case Op::accumulate: return Cells{self}.accumulate();
      case Op::sample: return Cells{self}.sample();
      case Op::extract: return Cells{self}.extract();
      case Op::histogram: return Cells{self}.histogram();
      case Op::bucket: return Cells{self}.bucket();

      case Op::call: return Calls{self}.call();
      case Op::tick: return tick();
      case Op::raise: return raise();
      case Op::fault_message: return Strings{self}.fault_message();
      case Op::exit: return give(code.call(Routine::request_exit, {}));
      case Op::signal: return give(code.call_helper(BPF_FUNC_send_signal_thread, {integer(0)}));
      case Op::fail: return fail();

      case Op::lock: return Lock{self}.take(instruction);
      case Op::try_lock: return give(Lock{self}.try_to_take(instruction));
      case Op::keep: return Lock{self}.keep(operand(0));
      case Op::postpone: return Lock{self}.postpone();
      case Op::kept: return Lock{self}.take_kept(instruction);

      case Op::context:
        if (static_cast<ir::Context>(detail) == ir::Context::task) return Loads{self}.current_task();
        return give(ProbeContext{self}.read(static_cast<ir::Context>(detail)));
      case Op::read_register: return give(ProbeContext{self}.read(static_cast<ir::Register>(detail)));
      case Op::argument: return give(ProbeContext{self}.argument(detail));
      case Op::site_string: return GlobalWriter{self}.site_string();
      case Op::site_number: return give(GlobalWriter{self}.site_word());
      case Op::read_counter: return give(code.call(Routine::read_counter, {instruction.subject}));
      case Op::address: return give(code.load(code.arena(arena.address(instruction.subject))));
      case Op::task_name: return Loads{self}.task_name();
      case Op::load: return Loads{self}.load();
      case Op::load_string: return Loads{self}.load_string();
      case Op::stack: return Stacks{self}.query();

      case Op::frame_address: return give(CMemory{{self}}.address_of(slot.ref(plan.c_frame.offset)));
      case Op::data_address: return give(CMemory{{self}}.address_of(arena.c_data()));
      case Op::load_own: return CMemory{{self}}.load_own();
      case Op::store_own: return CMemory{{self}}.store_own();
      case Op::fill_own: return CMemory{{self}}.fill();
      case Op::copy_to_own: return CMemory{{self}}.copy();
      case Op::string_to_own: return CMemory{{self}}.copy_string();
      case Op::text_length: return CMemory{{self}}.text_length();

      case Op::store:
      case Op::write_register:
      case Op::embedded:
      case Op::expose: throw std::logic_error("the script needs a kernel module, but was given to BPF");
    }
  }

 private:
  void calculate(LLVMOpcode opcode) const { give(code.apply(opcode, integer(0), integer(1))); }
  void shift(LLVMOpcode opcode) const { give(code.apply(opcode, integer(0), integer(1) & shift_count_mask)); }

  void divide(LLVMOpcode opcode) const {
    const Value divisor = integer(1);
    if (ir::may_fault(instruction)) raise_if(divisor == 0, ir::Fault::division_by_zero);
    const Value dividend = integer(0);
    if (opcode == LLVMUDiv || opcode == LLVMURem) return give(code.apply(opcode, dividend, divisor));
    // BPF has no signed division before Linux 6.6.
    const Value quotient = code.call(Routine::divide, {dividend, divisor});
    give(opcode == LLVMSDiv ? quotient : dividend - quotient * divisor);
  }

  void compare(LLVMIntPredicate predicate) const {
    if (!locals.is_string(operand(0)))
      return give(code.as_word(code.compare(predicate, integer(0), integer(1))));
    const Value difference = Strings{*this}.difference(predicate == LLVMIntEQ || predicate == LLVMIntNE);
    give(code.as_word(code.compare(predicate, difference, 0)));
  }

  void tick() const {
    const Value left = slot.get(SLOT_FIELD(actions_left)) + -instruction.detail;
    slot.set(SLOT_FIELD(actions_left), left);
    raise_if(code.compare(LLVMIntSLT, left, 0), ir::Fault::action_limit);
  }

  void raise() const {
    code.call(Routine::string_copy, {slot.ref(plan.fault_message), string(0)});
    flow.raise(ir::Fault::raised, instruction.position);
    code.place(code.label());  // for the rest of the block, which is never reached
  }

  void fail() const {
    flow.raise(static_cast<ir::Fault>(instruction.detail), instruction.position, integer(0));
    code.place(code.label());
  }
};

}  // namespace

void Subprogram::write_blocks(std::uint32_t first, std::uint32_t last) const {
  for (std::uint32_t number = first; number < last; ++number) {
    flow.start_block(number);
    locals.start_block(flow.function());
    for (const ir::Instruction& instruction : flow.block().code) {
      Dispatcher{{*this, instruction}}.write();
      if (plan.takes_shortcuts) locals.trails.follow(instruction, form);
    }
    const ir::Terminator& end = flow.block().end;
    if (end.kind == ir::Terminator::Kind::jump) {
      code.jump(flow.edge_to(end.target));
    } else if (end.kind == ir::Terminator::Kind::branch) {
      code.branch(locals.integer(end.value) != 0, flow.edge_to(end.target), flow.edge_to(end.otherwise));
    } else if (flow.is_in_body()) {
      code.jump(flow.ending(SPILE_FINISHED));
    } else if (flow.function().code.result == ir::Type::string) {
      code.call(Routine::string_copy, {slot.ref(plan.result_string), locals.string(end.value)});
      flow.return_to_caller();
    } else {
      slot.set(SLOT_FIELD(result), locals.integer(end.value));
      flow.return_to_caller();
    }
  }
}

}  // namespace spile::bpf
