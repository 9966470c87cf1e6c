#include "compiler/bpf/flow.hpp"

namespace spile::bpf {

void Flow::plan_blocks(std::uint32_t first, std::uint32_t last) {
  first_block_ = first;
  labels_.resize(last - first);
  for (Label& label : labels_) label = code.label();
}

void Flow::start_block(std::uint32_t number) {
  number_ = number;
  while (number >= function_->first_block + function_->code.blocks.size()) ++function_;
  code.place(start_of(number));
}

// Only a forward edge among the blocks being written is a plain jump.
Label Flow::way_to(std::uint32_t number) {
  if (number > number_ && number < first_block_ + labels_.size()) return start_of(number);
  if (past_blocks != nullptr)
    return only_leaves(function_->code.blocks[number]) ? ending(SPILE_FINISHED) : past_blocks;
  Label origin = code.here();
  Label detour = code.label();
  code.place(detour);
  go_to_state(start_state(number));
  code.place(origin);
  return detour;
}

void Flow::go_to_state(Word state) {
  slot_.set(SLOT_FIELD(state), state);
  code.leave(0);
}

Label Flow::ending(spile_outcome outcome) {
  Label& label = endings[outcome];
  if (label == nullptr) label = code.label();
  return label;
}

void Flow::raise(ir::Fault fault, ir::PositionId position, std::optional<Word> value) {
  slot_.set(SLOT_FIELD(fault),
            std::uint64_t{position} << SPILE_FAULT_POSITION_SHIFT | static_cast<std::uint64_t>(fault));
  if (value) slot_.set(SLOT_FIELD(fault_value), *value);
  if (!ir::can_catch(fault)) return code.jump(ending(SPILE_FAULTED));
  pass_fault_on();
}

void Flow::pass_fault_on() {
  if (block().on_fault != ir::none) return code.jump(edge_to(block().on_fault));
  if (is_in_body()) return code.jump(ending(SPILE_FAULTED));
  slot_.set(SLOT_FIELD(outcome), SPILE_FAULTED);
  return_to_caller();
}

}  // namespace spile::bpf
