// Writes one IR function as C. Its members are spread over the write_*.cpp files, by topic.
#pragma once

#include <fmt/core.h>

#include <functional>
#include <string>
#include <vector>

#include "compiler/layout/library_arguments.hpp"
#include "compiler/module/plan.hpp"

namespace spile::module {

class FunctionWriter {
 public:
  FunctionWriter(const Plan& plan, ir::FunctionId id);

  [[nodiscard]] std::string declare() const;
  std::string define();

 private:
  using Instruction = ir::Instruction;

  template <typename... Values>
  void line(fmt::format_string<Values...> pattern, Values&&... values) {
    text_ += "  " + fmt::format(pattern, std::forward<Values>(values)...) + "\n";
  }

  // write_flow.cpp: the function's outline, blocks, calls and faults.
  [[nodiscard]] std::string signature() const;
  [[nodiscard]] std::string step_signature() const;
  void declare_locals(bool with_variables);
  void initialise_locals();
  void write_block(const ir::Block& block);
  void write_end(const ir::Terminator& end);
  void write_call(const Instruction& call);
  void write_embedded(const Instruction& instruction);
  [[nodiscard]] std::string after_fault() const;
  void fail_if(const std::string& call_that_raises);
  void raise_if(const std::string& condition, ir::Fault fault, const Instruction& instruction,
                std::int64_t value = 0);

  // write_values.cpp: locals, arithmetic, memory and the probe's context.
  void write(const Instruction& instruction);
  [[nodiscard]] std::string name_of(ir::LocalId local) const;
  [[nodiscard]] std::string of(ir::Operand operand) const;  // an integer, or the ref of a string
  [[nodiscard]] bool is_string(ir::Operand operand) const;
  void give(const Instruction& instruction, const std::string& value);
  void write_arithmetic(const Instruction& instruction, const char* pattern);
  void write_memory_access(const Instruction& instruction);

  // write_strings.cpp: building strings, and output.
  void build_string(const Instruction& instruction, const std::function<void()>& write_pieces);
  [[nodiscard]] std::string length_of(ir::Operand operand) const;
  void write_concatenate(const Instruction& instruction);
  void write_format(const Instruction& instruction);
  void pack(const std::vector<ir::Operand>& values);
  void write_print(const Instruction& instruction);

  // write_stacks.cpp
  void write_stack_query(const Instruction& instruction);

  // write_globals.cpp
  [[nodiscard]] std::string cell_of(const Instruction& instruction) const;
  void write_get(const Instruction& instruction);
  void write_set(const Instruction& instruction);
  void write_clear(const Instruction& instruction);
  void write_key(const Instruction& instruction);
  void write_sort(const Instruction& instruction);
  void write_lookup(const Instruction& instruction);
  void write_lock(const Instruction& instruction);

  const Plan& plan_;
  const ir::Program& program_;
  ir::FunctionId id_;
  const ir::Function& function_;
  const Frame& frame_;
  std::string text_;
  ir::BlockId block_ = 0;
  std::size_t resumptions_ = 0;
};

}  // namespace spile::module
