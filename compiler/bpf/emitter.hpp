// Turns a handler's IR into LLVM IR. Its members are spread over the emit_*.cpp files, by topic.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/bpf/arena_layout.hpp"
#include "compiler/bpf/code.hpp"
#include "compiler/bpf/plan.hpp"
#include "platform/bundle/storage.hpp"

#define SLOT_FIELD(name) offsetof(spile_slot, name)
#define HEADER_FIELD(name) offsetof(spile_header, name)

namespace spile::bpf {

class Emitter {
 public:
  Emitter(Code& code, const abi::Bundle& bundle, const ir::CallGraph& calls, const ArenaLayout& layout,
          std::uint32_t handler, const HandlerPlan& plan);

  // Writes the program for one form, and gives its name.
  std::string emit_entry(abi::Form form);

 private:
  using Instruction = ir::Instruction;

  // emit_entry.cpp: what surrounds the script's own code.
  Value find_site();
  void claim_slot(Label leave);
  void start_run(Value site);
  void run_machine();
  void end_run(Label leave);
  void count(std::size_t counter);
  Value slot_at(Value ref, Label if_wrong);

  // emit_flow.cpp: blocks, calls, faults and the state machine.
  void emit_machine();
  Value emit_chunk(std::size_t index);
  void dispatch(Value state, const std::vector<std::pair<std::uint32_t, Label>>& targets, std::size_t first,
                std::size_t last);
  void begin_blocks(std::uint32_t first, std::uint32_t last);
  void emit_blocks();
  void emit_block(const ir::Block& block);
  Label label_of(std::uint32_t number);
  Label edge_to(ir::BlockId block) { return label_of(function_->first_block + block); }
  void go_to_state(Value state);
  void emit_call(const Instruction& call);
  void pass_arguments(const Instruction& call, const FunctionPlan& callee);
  void move_frame(bool save);
  void return_to_caller();
  void pass_fault_on();
  void raise(ir::Fault fault, ir::PositionId position, Value value = nullptr);
  void raise_if(Value condition, ir::Fault fault, const Instruction& instruction, Value value = nullptr);
  Label ending(spile_outcome outcome);
  [[nodiscard]] std::uint32_t halted_state() const { return 2 * plan_.block_count; }

  // emit_values.cpp: locals, arithmetic and the probe's context.
  void emit(const Instruction& instruction);
  Value integer(ir::Operand operand);
  Value string(ir::Operand operand);
  Value slot_ref(std::uint32_t offset);
  Value field(std::uint32_t offset) { return code_.load(slot_, offset); }
  void set_field(std::uint32_t offset, Value value) { code_.store(value, slot_, offset); }
  void set_field(std::uint32_t offset, std::uint64_t value) { set_field(offset, code_.word(value)); }
  void give(const Instruction& instruction, Value value);
  [[nodiscard]] bool is_string(ir::Operand operand) const;
  Value arithmetic(const Instruction& instruction);
  Value division(const Instruction& instruction);
  Value comparison(const Instruction& instruction);
  Value context(ir::Context which);
  Value read_register(ir::Register which);
  Value read_argument(std::uint32_t index);
  Value read_user_memory(Value address, Value size, const std::function<Value()>& attempt);
  void emit_load(const Instruction& instruction);
  void emit_load_string(const Instruction& instruction);

  // emit_strings.cpp: building strings, and output.
  void build_string(const Instruction& instruction, const std::function<void()>& write);
  Value writer() { return slot_ref(SLOT_FIELD(writer)); }
  Value length_of(ir::Operand operand);
  void put_text(const std::string& text);
  void put_conversion(const ir::FormatPiece& piece, const std::function<Value()>& next_argument);
  void emit_concatenate(const Instruction& instruction);
  void emit_format(const Instruction& instruction);
  void emit_fault_message(const Instruction& instruction);
  Value lay_out(const std::vector<ir::Operand>& values, Value pointer, std::uint32_t offset,
                const std::function<Value()>& start);
  void emit_print(const Instruction& instruction);

  // emit_stacks.cpp
  void emit_stack_query(const Instruction& instruction);
  void write_stack_text(const Instruction& instruction, Routine routine);
  void unwind_kernel(const Instruction& instruction);
  void unwind_kernel_if_wanted();
  void forget_stacks();

  // emit_globals.cpp
  void emit_global_access(const Instruction& instruction);
  void emit_scalar_access(const Instruction& instruction);
  void emit_array_access(const Instruction& instruction);
  void emit_stats_access(const Instruction& instruction, Value cell);
  void emit_lookup(const Instruction& instruction);
  void emit_sort(const Instruction& instruction);
  Value look_up(const Instruction& instruction);
  void emit_lock(const Instruction& instruction);
  void release_lock();
  Value bank_offset(ir::GlobalId global);
  Value global_ref(ir::GlobalId global);
  Value global_pointer(ir::GlobalId global);

  // emit_shortcuts.cpp
  Value in_arena(Value ref, Label otherwise);
  Value at_ref(Value ref, const std::function<Value(Value)>& direct, const std::function<Value()>& general);
  Value read_word(Value ref);
  void change_word(Value ref, Value value, Routine how);
  [[nodiscard]] bool is_short_string(ir::Operand operand) const;
  Value string_word(ir::Operand operand, std::uint32_t index);
  Value copy_short_string(ir::Operand source, Value pointer, std::uint32_t offset);
  void emit_task_name(const Instruction& instruction);
  Value compare_with_literal(ir::Operand left, ir::Operand right);
  [[nodiscard]] bool has_short_key(const Instruction& lookup) const;
  Value hash_word(Value hash, Value word);
  void look_at_chain_head(const Instruction& lookup, Code::Join& found);
  void vacate(Value cursor, const std::function<Value()>& general);
  void add_sample(const Instruction& sample, Value cell);
  void send_whole_output(Label sent);

  Code& code_;
  const abi::Bundle& bundle_;
  const ir::Program& program_;
  const ir::CallGraph& calls_;
  const ArenaLayout& layout_;
  std::uint32_t handler_index_;
  const abi::Handler& handler_;
  const HandlerPlan& plan_;
  Value step_ = nullptr;  // the state machine's callback

  // Of the LLVM function being written. A chunk has no form: it finds the context's values in the slot.
  std::optional<abi::Form> form_;
  Value slot_ = nullptr;
  std::map<spile_outcome, Label> endings_;
  std::uint32_t first_block_ = 0;
  std::vector<Label> labels_;    // of the blocks from first_block_ on that are being written
  Label past_blocks_ = nullptr;  // in an entry: where the block after those is reached
  std::vector<std::pair<std::uint32_t, Label>> resumptions_;  // the states to which calls return

  // Of the block being written.
  const FunctionPlan* function_ = nullptr;
  std::uint32_t block_number_ = 0;
  std::map<ir::LocalId, Value> in_registers_;
};

}  // namespace spile::bpf
