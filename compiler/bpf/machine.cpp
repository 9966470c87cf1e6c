// Writes a handler's state machine, which plan.hpp describes.
#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "compiler/bpf/subprogram.hpp"
#include "compiler/ir/flow.hpp"

namespace spile::bpf {
namespace {

using Targets = std::map<std::uint32_t, Label>;  // by the first state that leads there

// A tree of comparisons: Linux 6.12 takes quadratic time to load what LLVM makes of a switch.
void dispatch(Code& code, Value state, Targets::const_iterator first, std::size_t count) {
  if (count == 1) return code.jump(first->second);
  const auto middle = std::next(first, count / 2);
  Label upper = code.label();
  code.jump_if(state >= middle->first, upper);
  dispatch(code, state, first, count / 2);
  code.place(upper);
  dispatch(code, state, middle, count - count / 2);
}

// The blocks from `first` up to `last` that can be reached other than by a forward edge among them.
Targets entered_blocks(const HandlerPlan& plan, const Flow& flow, std::uint32_t first, std::uint32_t last) {
  Targets entered;
  const auto enter = [&](std::uint32_t number) {
    if (number >= first && number < last) entered[start_state(number)] = flow.start_of(number);
  };
  enter(plan.free_blocks);
  for (const FunctionPlan& function : plan.functions) {
    if (function.first_block != 0) enter(function.first_block);
    for (ir::BlockId id = 0; id < function.code.blocks.size(); ++id) {
      ir::for_each_successor(function.code.blocks[id], [&](ir::BlockId next) {
        if (next <= id || function.first_block + id < first) enter(function.first_block + next);
      });
    }
  }
  return entered;
}

// The chunk gives 1 when the handler has ended.
Value write_chunk(const Handler& handler, std::size_t index) {
  Code& code = handler.code;
  const HandlerPlan& plan = handler.plan;
  const Value chunk = code.begin_function(fmt::format("chunk_{}_{}", handler.handler_index, index), 1, true);
  Label stop = code.label();
  Label start = code.label();
  Slot slot(code);
  slot.pointer = slot_at(code.parameter(0), stop);
  code.jump(start);

  const std::uint32_t last =
      index + 1 < plan.chunk_starts.size() ? plan.chunk_starts[index + 1] : plan.block_count;
  const std::uint32_t first = std::min(std::max(plan.chunk_starts[index], plan.free_blocks), last);
  Locals locals(handler, slot);
  Flow flow(handler, slot);
  flow.plan_blocks(first, last);
  Subprogram{handler, slot, locals, flow}.write_blocks(first, last);
  for (const auto& [outcome, label] : flow.endings) {
    code.place(label);
    if (outcome != SPILE_FINISHED) slot.set(SLOT_FIELD(outcome), outcome);
    slot.set(SLOT_FIELD(state), halted_state(plan));
    code.jump(stop);
  }

  Targets targets = entered_blocks(plan, flow, first, last);
  targets.merge(flow.resumptions);
  if (targets.empty()) targets[0] = stop;
  code.place(start);
  dispatch(code, slot.get(SLOT_FIELD(state)), targets.begin(), targets.size());
  code.place(stop);
  code.leave(1);
  return chunk;
}

std::vector<Value> write_chunks(const Handler& handler) {
  std::vector<Value> chunks(handler.plan.chunk_starts.size());
  for (std::size_t index = 0; index < chunks.size(); ++index) chunks[index] = write_chunk(handler, index);
  return chunks;
}

// Runs the chunk that has the slot's state. The callback then gives the chunk's result, masked.
void call_chunk(const Handler& handler, const std::vector<Value>& chunks, Value slot, std::uint64_t mask) {
  Code& code = handler.code;
  const std::vector<std::uint32_t>& starts = handler.plan.chunk_starts;
  Targets targets;
  for (const std::uint32_t start : starts) targets[start_state(start)] = code.label();
  const Value state =
      chunks.size() == 1 ? Value{} : code.load(slot_at(slot, targets.begin()->second), SLOT_FIELD(state));
  dispatch(code, state, targets.begin(), targets.size());
  for (std::size_t index = 0; index < chunks.size(); ++index) {
    code.place(targets[start_state(starts[index])]);
    code.leave(code.call(chunks[index], {slot}) & mask);
  }
}

}  // namespace

Value write_machine(const Handler& handler) {
  Code& code = handler.code;
  const std::vector<Value> chunks = write_chunks(handler);
  const Value step = code.begin_function(fmt::format("step_{}", handler.handler_index), 2, false);
  call_chunk(handler, chunks, code.load(code.as_pointer(code.parameter(1))), 1);
  return step;
}

void write_finisher(const Handler& handler, std::uint32_t lock) {
  Code& code = handler.code;
  const HandlerPlan& plan = handler.plan;
  const std::vector<Value> chunks = write_chunks(handler);
  code.begin_function(fmt::format("spile_finisher_{}", lock), 2, false);
  Label stop = code.label(), next_run = code.label(), go_on = code.label();
  Slot slot(code);
  slot.pointer = slot_at(code.load(code.as_pointer(code.parameter(1))), stop);
  code.jump_if(slot.get(POSTPONING_FIELD(run)) == 0, next_run);
  code.branch(slot.get(SLOT_FIELD(state)) == halted_state(plan), next_run, go_on);

  code.place(next_run);
  code.jump_if(code.call(Routine::next_postponed, {slot.ref(), slot.ref(plan.fault_message)}) == 0, stop);
  slot.set(SLOT_FIELD(state), start_state(0));
  slot.set(SLOT_FIELD(outcome), SPILE_FINISHED);
  slot.set(SLOT_FIELD(depth), 0);
  slot.set(SLOT_FIELD(stack_top), slot.ref(plan.call_stack));
  slot.set(SLOT_FIELD(actions_left), handler.program.limits.max_action);
  slot.set(SLOT_FIELD(banks), handler.header_field(HEADER_FIELD(banks)));
  code.continue_at(go_on);
  call_chunk(handler, chunks, slot.ref(), 0);
  code.place(stop);
  code.leave(1);
}

}  // namespace spile::bpf
