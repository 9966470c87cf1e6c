// State 2n starts block n, and state 2n + 1 is where the call that ends block n returns.
#include <algorithm>
#include <set>

#include "compiler/bpf/emitter.hpp"
#include "compiler/ir/flow.hpp"

namespace spile::bpf {
namespace {

std::uint32_t chunk_end(const HandlerPlan& plan, std::size_t index) {
  return index + 1 < plan.chunk_starts.size() ? plan.chunk_starts[index + 1] : plan.block_count;
}

// The blocks from `first` up to `last` that can be reached other than by a forward edge among them.
std::set<std::uint32_t> entered_blocks(const HandlerPlan& plan, std::uint32_t first, std::uint32_t last) {
  std::set<std::uint32_t> entered;
  const auto enter = [&](std::uint32_t number) {
    if (number >= first && number < last) entered.insert(number);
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

}  // namespace

void Emitter::emit_machine() {
  std::vector<Value> chunks;
  chunks.reserve(plan_.chunk_starts.size());
  for (std::size_t index = 0; index < plan_.chunk_starts.size(); ++index) chunks.push_back(emit_chunk(index));

  step_ = code_.begin_function("step_" + std::to_string(handler_index_), 2, false);
  Value ref = code_.load(code_.as_pointer(code_.parameter(1)));
  std::vector<std::pair<std::uint32_t, Label>> targets;
  targets.reserve(chunks.size());
  for (const std::uint32_t start : plan_.chunk_starts) targets.emplace_back(2 * start, code_.label());
  Value state = chunks.size() == 1 ? nullptr : code_.load(slot_at(ref, targets[0].second), SLOT_FIELD(state));
  dispatch(state, targets, 0, targets.size());
  for (std::size_t index = 0; index < chunks.size(); ++index) {
    code_.place(targets[index].second);
    code_.leave(code_.apply(LLVMAnd, code_.call(chunks[index], {ref}), code_.word(1)));
  }
}

// It gives 1 when the handler has ended.
Value Emitter::emit_chunk(std::size_t index) {
  Value chunk =
      code_.begin_function("chunk_" + std::to_string(handler_index_) + "_" + std::to_string(index), 1, true);
  Label stop = code_.label();
  Label start = code_.label();
  slot_ = slot_at(code_.parameter(0), stop);
  code_.jump(start);

  const std::uint32_t last = chunk_end(plan_, index);
  const std::uint32_t first = std::min(std::max(plan_.chunk_starts[index], plan_.free_blocks), last);
  endings_.clear();
  resumptions_.clear();
  begin_blocks(first, last);
  emit_blocks();
  for (const auto& [outcome, label] : endings_) {
    code_.place(label);
    if (outcome != SPILE_FINISHED) set_field(SLOT_FIELD(outcome), std::uint64_t{outcome});
    set_field(SLOT_FIELD(state), halted_state());
    code_.jump(stop);
  }

  std::vector<std::pair<std::uint32_t, Label>> targets = resumptions_;
  for (const std::uint32_t number : entered_blocks(plan_, first, last)) {
    targets.emplace_back(2 * number, labels_[number - first]);
  }
  if (targets.empty()) targets.emplace_back(0, stop);
  std::sort(targets.begin(), targets.end());
  code_.place(start);
  dispatch(field(SLOT_FIELD(state)), targets, 0, targets.size());
  code_.place(stop);
  code_.leave(code_.word(1));
  return chunk;
}

// A tree of comparisons: Linux 6.12 takes quadratic time to load what LLVM makes of a switch.
void Emitter::dispatch(Value state, const std::vector<std::pair<std::uint32_t, Label>>& targets,
                       std::size_t first, std::size_t last) {
  if (last - first == 1) return code_.jump(targets[first].second);
  const std::size_t middle = (first + last) / 2;
  Label upper = code_.label();
  code_.jump_if(code_.compare(LLVMIntUGE, state, code_.word(targets[middle].first)), upper);
  dispatch(state, targets, first, middle);
  code_.place(upper);
  dispatch(state, targets, middle, last);
}

void Emitter::begin_blocks(std::uint32_t first, std::uint32_t last) {
  first_block_ = first;
  labels_.resize(last - first);
  for (Label& label : labels_) label = code_.label();
}

void Emitter::emit_blocks() {
  function_ = plan_.functions.data();
  for (block_number_ = first_block_; block_number_ < first_block_ + labels_.size(); ++block_number_) {
    while (block_number_ >= function_->first_block + function_->code.blocks.size()) ++function_;
    code_.place(labels_[block_number_ - first_block_]);
    emit_block(function_->code.blocks[block_number_ - function_->first_block]);
  }
}

void Emitter::emit_block(const ir::Block& block) {
  in_registers_.clear();
  for (const Instruction& instruction : block.code) emit(instruction);
  const ir::Terminator& end = block.end;
  if (end.kind == ir::Terminator::Kind::jump) return code_.jump(edge_to(end.target));
  if (end.kind == ir::Terminator::Kind::branch) {
    return code_.branch(code_.is_set(integer(end.value)), edge_to(end.target), edge_to(end.otherwise));
  }
  if (function_->first_block == 0) return code_.jump(ending(SPILE_FINISHED));
  if (function_->code.result == ir::Type::string) {
    code_.call(Routine::string_copy, {slot_ref(plan_.result_string), string(end.value)});
  } else {
    set_field(SLOT_FIELD(result), integer(end.value));
  }
  return_to_caller();
}

Label Emitter::label_of(std::uint32_t number) {
  if (number > block_number_ && number < first_block_ + labels_.size()) return labels_[number - first_block_];
  if (form_) return only_leaves(function_->code.blocks[number]) ? ending(SPILE_FINISHED) : past_blocks_;
  Label origin = code_.here();
  Label detour = code_.label();
  code_.place(detour);
  go_to_state(code_.word(2 * number));
  code_.place(origin);
  return detour;
}

void Emitter::go_to_state(Value state) {
  set_field(SLOT_FIELD(state), state);
  code_.leave(code_.word(0));
}

void Emitter::return_to_caller() { go_to_state(field(function_->integers.offset)); }

Label Emitter::ending(spile_outcome outcome) {
  Label& label = endings_[outcome];
  if (label == nullptr) label = code_.label();
  return label;
}

// Each function has one frame at a fixed place. A call that may come back to the caller saves the caller's
// frame on a stack first.
void Emitter::emit_call(const Instruction& call) {
  const FunctionPlan& callee = plan_.functions[plan_.function_index.at(call.subject)];
  const bool may_reenter = callee.code.counts_nesting && calls_.reaches(callee.id, function_->id);
  if (callee.code.counts_nesting) {
    Value depth = field(SLOT_FIELD(depth));
    raise_if(code_.compare(LLVMIntUGE, depth, code_.word(program_.limits.max_nesting)),
             ir::Fault::nesting_limit, call);
    set_field(SLOT_FIELD(depth), code_.add(depth, 1));
  }
  if (may_reenter) move_frame(true);
  pass_arguments(call, callee);
  set_field(callee.integers.offset, 2 * block_number_ + 1);
  code_.jump(label_of(callee.first_block));

  code_.place(resumptions_.emplace_back(2 * block_number_ + 1, code_.label()).second);
  if (may_reenter) move_frame(false);
  if (callee.code.counts_nesting) set_field(SLOT_FIELD(depth), code_.add(field(SLOT_FIELD(depth)), -1));
  code_.rarely(code_.is_set(field(SLOT_FIELD(outcome))), [&] {
    set_field(SLOT_FIELD(outcome), std::uint64_t{SPILE_FINISHED});
    pass_fault_on();
  });
  give(call,
       callee.code.result == ir::Type::string ? slot_ref(plan_.result_string) : field(SLOT_FIELD(result)));
}

void Emitter::pass_arguments(const Instruction& call, const FunctionPlan& callee) {
  for (std::size_t index = 0; index < call.arguments.size(); ++index) {
    const ir::Operand argument = call.arguments[index];
    const bool as_string = callee.code.locals[index].type == ir::Type::string;
    Value value = nullptr;
    if (&callee == function_ && argument.is_local() &&
        callee.places[argument.value] != FunctionPlan::in_register) {
      // An earlier argument may have overwritten this one, so it comes from the saved frame.
      const Area& area = as_string ? callee.strings : callee.integers;
      const std::uint32_t below_top = callee.strings.size + (as_string ? 0 : callee.integers.size);
      value = code_.add(field(SLOT_FIELD(stack_top)),
                        std::int64_t{callee.places[argument.value]} - area.offset - below_top);
      if (!as_string) value = code_.call(Routine::read_word, {value});
    } else {
      value = as_string ? string(argument) : integer(argument);
    }
    if (as_string) {
      code_.call(Routine::string_copy, {slot_ref(callee.places[index]), value});
    } else {
      set_field(callee.places[index], value);
    }
  }
}

void Emitter::move_frame(bool save) {
  const std::int64_t size = function_->integers.size + function_->strings.size;
  if (!save) set_field(SLOT_FIELD(stack_top), code_.add(field(SLOT_FIELD(stack_top)), -size));
  std::uint32_t offset = 0;
  for (const Area& area : {function_->integers, function_->strings}) {
    if (area.size == 0) continue;
    Value saved = code_.add(field(SLOT_FIELD(stack_top)), offset);
    Value live = slot_ref(area.offset);
    code_.call(Routine::copy_words,
               {save ? saved : live, save ? live : saved, code_.word(area.size / abi::word_size)});
    offset += area.size;
  }
  if (save) set_field(SLOT_FIELD(stack_top), code_.add(field(SLOT_FIELD(stack_top)), size));
}

void Emitter::pass_fault_on() {
  const ir::BlockId catcher = function_->code.blocks[block_number_ - function_->first_block].on_fault;
  if (catcher != ir::none) return code_.jump(edge_to(catcher));
  if (function_->first_block == 0) return code_.jump(ending(SPILE_FAULTED));
  set_field(SLOT_FIELD(outcome), std::uint64_t{SPILE_FAULTED});
  return_to_caller();
}

void Emitter::raise(ir::Fault fault, ir::PositionId position, Value value) {
  set_field(SLOT_FIELD(fault), std::uint64_t{position} << 8 | static_cast<std::uint64_t>(fault));
  if (value != nullptr) set_field(SLOT_FIELD(fault_value), value);
  if (fault == ir::Fault::action_limit || fault == ir::Fault::overload)
    return code_.jump(ending(SPILE_FAULTED));
  pass_fault_on();
}

void Emitter::raise_if(Value condition, ir::Fault fault, const Instruction& instruction, Value value) {
  code_.rarely(condition, [&] { raise(fault, instruction.position, value); });
}

}  // namespace spile::bpf
