#include "runtime/host/bpf/adapters.hpp"

#include <algorithm>
#include <utility>

#include "platform/arch/arch.hpp"
#include "runtime/host/bpf/assembler.hpp"

namespace spile::host {
namespace {

using enum Assembler::Register;

constexpr int word = 8;

// The words that the adapters keep below the routine's own stack. The arguments stand in for the context of a
// raw tracepoint.
struct Frame {
  int interrupt_flags, real_context, arguments;
};

// LLVM reaches the stack by an offset from the frame pointer, or through a copy of it to which it adds.
Frame frame_below(const std::vector<bpf_insn>& routine, int argument_count) {
  int lowest = 0;
  for (std::size_t at = 0; at < routine.size(); ++at) {
    const bpf_insn& instruction = routine[at];
    if (instruction.src_reg != frame && instruction.dst_reg != frame) continue;
    const bool is_copy = instruction.code == (BPF_ALU64 | BPF_MOV | BPF_X);
    lowest = std::min<int>(lowest, is_copy ? routine.at(at + 1).imm : instruction.off);
  }
  const int start = (lowest & -word) - (2 + argument_count) * word;
  return {start, start + word, start + 2 * word};
}

// A raw tracepoint extends each argument with zeros, whereas the rest of a register may hold anything.
void take_arguments_from_registers(Assembler& code, const LoadRequest& request, const Frame& places) {
  int place = places.arguments;
  const auto* holder = ir::argument_registers.begin();
  for (const std::uint8_t size : request.argument_sizes) {
    const int width = size == 1 ? BPF_B : size == 2 ? BPF_H : size == 4 ? BPF_W : BPF_DW;
    code.load(width, result, context, static_cast<int>(Arch::of_this_machine().saved(*++holder).offset));
    code.store(BPF_DW, frame, std::exchange(place, place + word), result);
  }
  code.point_at_stack(context, places.arguments);
}

// A trace event's record holds the call's number and then its arguments or its result, but not the registers.
void imitate_raw_tracepoint(Assembler& code, const LoadRequest& request, const Frame& places) {
  code.store(BPF_DW, frame, places.real_context, context);
  if (request.imitated_event == ImitatedEvent::iterator)
    return take_arguments_from_registers(code, request, places);
  code.load(BPF_DW, result, context, request.imitated_event == ImitatedEvent::call_exit ? 2 * word : word);
  code.store(BPF_DW, frame, places.arguments + word, result);
  code.call(BPF_FUNC_get_current_task_btf);
  code.move(first, result);
  code.call(BPF_FUNC_task_pt_regs);
  // A tracepoint's handler computes with its arguments.
  if (request.form == abi::Form::arguments) code.forget_type(result);
  code.store(BPF_DW, frame, places.arguments, result);
  code.point_at_stack(context, places.arguments);
}

// From Linux 6.13 a large routine gets one stack for each CPU, which a preempted uprobe handler would share
// with the next. The kernel does not do that in a program that has a tail call, even one that is never
// reached.
void keep_stack_with_task(Assembler& code) {
  code.compute(BPF_MOV, result, 0);
  code.skip_if(BPF_JEQ, result, 0, 1);
  code.call(BPF_FUNC_tail_call);
}

// The helper that takes a map of cgroups would be simpler, but a program that may sleep cannot have that map.
void leave_outside_cgroup(Assembler& code, const CgroupFilter& cgroup) {
  code.move(context, first);
  code.compute(BPF_MOV, first, cgroup.level);
  code.call(BPF_FUNC_get_current_ancestor_cgroup_id);
  code.leave_unless_result_is(cgroup.id);
  code.move(first, context);
}

bpf_insn jump(std::size_t from, std::size_t to) {
  return {.code = BPF_JMP | BPF_JA, .off = static_cast<std::int16_t>(to - from - 1)};
}

// Has each instruction that `is_chosen` picks among the first `count` run `before` first, at the routine's
// end.
template <typename Choice>
void divert(std::vector<bpf_insn>& routine, std::size_t count, Choice is_chosen, const Assembler& before) {
  for (std::size_t at = 0; at < count; ++at) {
    const bpf_insn original = routine[at];
    if (!is_chosen(original)) continue;
    routine[at] = jump(at, routine.size());
    routine.insert(routine.end(), before.instructions().begin(), before.instructions().end());
    routine.push_back(original);
    if (original.code != (BPF_JMP | BPF_EXIT)) routine.push_back(jump(routine.size(), at + 1));
  }
}

}  // namespace

std::size_t adapt_entry(std::vector<bpf_insn>& entry, const LoadRequest& request,
                        InterruptSwitches switches) {
  const std::size_t own_size = entry.size();
  const Frame places = frame_below(entry, request.imitated_event == ImitatedEvent::iterator
                                              ? static_cast<int>(request.argument_sizes.size())
                                              : 2);
  const bool switches_interrupts = switches.save != 0;
  Assembler prologue;
  if (request.cue.code != nullptr) prologue.append(*request.cue.code);
  prologue.append(request.shortcut);
  if (request.cgroup.level != 0) leave_outside_cgroup(prologue, request.cgroup);
  if (request.may_be_preempted && !switches_interrupts) keep_stack_with_task(prologue);
  if (switches_interrupts || request.imitated_event) {
    prologue.move(context, first);
    if (switches_interrupts) {
      prologue.point_at_stack(first, places.interrupt_flags);
      prologue.call_kernel_function(switches.save);
    }
    if (request.imitated_event) imitate_raw_tracepoint(prologue, request, places);
    prologue.move(first, context);
  }
  if (request.imitated_event) {
    Assembler real_context;
    real_context.load(BPF_DW, first, frame, places.real_context);
    divert(
        entry, own_size, [](const bpf_insn& each) { return calls_helper(each, BPF_FUNC_get_stack); },
        real_context);
  }
  if (switches_interrupts) {
    Assembler epilogue;
    epilogue.move(saved, result);
    epilogue.point_at_stack(first, places.interrupt_flags);
    epilogue.call_kernel_function(switches.restore);
    epilogue.move(result, saved);
    divert(entry, own_size, [](const bpf_insn& each) { return each.code == (BPF_JMP | BPF_EXIT); }, epilogue);
  }
  entry.insert(entry.begin(), prologue.instructions().begin(), prologue.instructions().end());
  return prologue.instructions().size();
}

}  // namespace spile::host
