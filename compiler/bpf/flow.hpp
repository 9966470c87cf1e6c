// Where control goes within one BPF function: to a block, to a state of the machine, or to the end of the
// run.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "compiler/bpf/handler.hpp"

namespace spile::bpf {

// A state machine has two states for each block: its start, and the return from the call that ends it.
constexpr std::uint32_t start_state(std::uint32_t block) { return 2 * block; }
constexpr std::uint32_t return_state(std::uint32_t block) { return 2 * block + 1; }
inline std::uint32_t halted_state(const HandlerPlan& plan) { return start_state(plan.block_count); }

// Blocks have their numbers in the whole handler, but for those of type ir::BlockId.
class Flow : Handler {
 public:
  Flow(const Handler& handler, const Slot& slot) : Handler(handler), slot_(slot) {}

  std::map<spile_outcome, Label> endings;      // only those that something jumps to
  std::map<std::uint32_t, Label> resumptions;  // by the state to which a call returns
  Label past_blocks = nullptr;  // set in an entry: where the block after those being written is reached

  // Makes labels for the blocks from `first` up to `last`, which are to be written next.
  void plan_blocks(std::uint32_t first, std::uint32_t last);
  [[nodiscard]] Label start_of(std::uint32_t number) const { return labels_[number - first_block_]; }
  void start_block(std::uint32_t number);

  // These are about the block that is being written.
  [[nodiscard]] std::uint32_t block_number() const { return number_; }
  [[nodiscard]] const FunctionPlan& function() const { return *function_; }
  [[nodiscard]] const ir::Block& block() const {
    return function_->code.blocks[number_ - function_->first_block];
  }
  [[nodiscard]] bool is_in_body() const { return function_->first_block == 0; }

  Label way_to(std::uint32_t number);
  Label edge_to(ir::BlockId block) { return way_to(function_->first_block + block); }
  Label ending(spile_outcome outcome);
  void return_to_caller() { go_to_state(slot_.get(function_->integers.offset)); }
  void raise(ir::Fault fault, ir::PositionId position, std::optional<Word> value = {});
  // Goes to the catch block or the caller, with the fault that the slot holds.
  void pass_fault_on();

 private:
  void go_to_state(Word state);

  const Slot& slot_;
  std::uint32_t first_block_ = 0, number_ = 0;
  std::vector<Label> labels_;
  const FunctionPlan* function_ = plan.functions.data();
};

}  // namespace spile::bpf
