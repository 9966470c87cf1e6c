// The classes that write single instructions, one for each topic. blocks.cpp chooses among them.
//
// In a short handler they write the usual cases of the library's commonest routines out in place. A call
// costs more than most of those do, and here the shape of the key and of the cell is known.
#pragma once

#include <functional>

#include "compiler/bpf/subprogram.hpp"

namespace spile::bpf {

struct InstructionWriter : Subprogram {
  const ir::Instruction& instruction;

  [[nodiscard]] ir::Operand operand(std::size_t index) const { return instruction.arguments[index]; }
  [[nodiscard]] ir::Operand result() const { return ir::Operand::local(instruction.result); }
  [[nodiscard]] std::uint32_t result_place() const { return flow.function().places[instruction.result]; }
  [[nodiscard]] Value integer(std::size_t index) const { return locals.integer(operand(index)); }
  [[nodiscard]] Value string(std::size_t index) const { return locals.string(operand(index)); }
  void give(Value value) const { locals.assign(instruction.result, value); }
  void raise_if(Value condition, ir::Fault fault, std::optional<Word> value = {}) const {
    code.rarely(condition, [&] { flow.raise(fault, instruction.position, value); });
  }
};

struct Calls : InstructionWriter {
  void call() const;

 private:
  void pass_arguments(const FunctionPlan& callee) const;
  void move_frame(bool save) const;
};

struct Strings : InstructionWriter {
  void copy() const;
  // Gives a word that compares with 0 as the first operand does with the second.
  [[nodiscard]] Value difference(bool only_equality) const;
  [[nodiscard]] Value length_of(ir::Operand string) const;
  void concatenate() const;
  void substring() const;
  void format() const;
  void fault_message() const;
  void print() const;

 private:
  [[nodiscard]] Value writer() const { return slot.ref(SLOT_FIELD(writer)); }
  void build(const std::function<void()>& put_pieces) const;
  [[nodiscard]] std::uint64_t item_heading() const;
  void print_at_once() const;
  void put_text(const std::string& text) const;
  void put_conversion(const ir::FormatPiece& piece, const std::function<Value()>& next_argument) const;
};

// Reads the memory of the kernel and of the traced program.
struct Loads : InstructionWriter {
  void load() const;
  void load_string() const;
  void task_name() const;
  void current_task() const;

 protected:
  // 1 if the address is a program's, and otherwise 0.
  [[nodiscard]] Word is_in_user_space(Value address) const;
  [[nodiscard]] bool is_user() const {
    return static_cast<ir::Space>(instruction.subject) == ir::Space::user;
  }
  void read_or_raise(Value address, Word size, const std::function<Value()>& attempt) const;

 private:
  [[nodiscard]] bool may_load_plainly() const;
  [[nodiscard]] Value typed_pointer(const Trail& trail) const;
  Value read_plainly(std::uint32_t size, const std::function<Value(Value)>& read) const;
  [[nodiscard]] Value load_by_helper() const;
  Value copy_two_words(Value text, std::uint32_t buffer, std::uint64_t most) const;
};

// The variables of lifted C.
struct CMemory : Loads {
  [[nodiscard]] Value address_of(Word ref) const { return slot.get(plan.arena_address) + ref; }
  void load_own() const;
  void store_own() const;
  void fill() const;
  void copy() const;
  void copy_string() const;
  void text_length() const;

 private:
  [[nodiscard]] Value own_ref() const { return integer(0) - slot.get(plan.arena_address); }
  [[nodiscard]] Value own_pointer() const;
};

struct Stacks : InstructionWriter {
  void query() const;

 private:
  void write_text(Routine routine) const;
  void unwind_kernel() const;
};

// Finds the instruction's global, and what refs name.
struct GlobalWriter : InstructionWriter {
  [[nodiscard]] const ir::Global& global() const { return program.globals[instruction.subject]; }
  [[nodiscard]] const abi::Storage& storage() const { return arena.storage(instruction.subject); }
  [[nodiscard]] Value cursor() const { return locals.integer(instruction.arguments.back()); }
  // These two are of the bank that is being filled.
  [[nodiscard]] Value global_ref() const;
  [[nodiscard]] Value global_pointer() const;
  // `direct` gets a pointer to what `ref` names. `general` is for the heap's segments and for long handlers.
  Value at_ref(Value ref, const std::function<Word(Value)>& direct,
               const std::function<Value()>& general) const;
  [[nodiscard]] Value read_word(Value ref, std::uint32_t offset = 0) const;
  [[nodiscard]] Value site_word() const;
  void site_string() const;

 private:
  [[nodiscard]] Value bank_offset() const;
};

// The values of scalars and of elements.
struct Cells : GlobalWriter {
  void get() const;
  void set() const;
  void accumulate() const { change_integer(Routine::add_word); }
  void clear() const;
  void sample() const;
  void extract() const;
  void histogram() const;
  void bucket() const;

 private:
  [[nodiscard]] Value cell_ref() const;
  void at_cell(bool is_atomic, const std::function<void(Value)>& direct,
               const std::function<Value()>& general) const;
  void change_integer(Routine how) const;
  void count_in_bucket() const;
};

// The keys of arrays, and their order.
struct Arrays : GlobalWriter {
  void find_or_insert() const;
  void erase() const;
  void first() const;
  void next() const;
  void key() const;
  void sort() const;

 private:
  void count_if_full(ir::Operand key) const;
  [[nodiscard]] bool has_short_key() const;
  void look_at_chain_head(Code::Join& found) const;
  void revive_if_erased(Value element, Code::Join& found, Label unsettled) const;
  [[nodiscard]] Value look_up_in_library() const;
  void erase_lazily() const;
};

}  // namespace spile::bpf
