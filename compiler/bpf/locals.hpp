// Reads and writes the operands of the block that is being written.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "compiler/bpf/handler.hpp"
#include "compiler/bpf/trails.hpp"

namespace spile::bpf {

// A string ends in the first word whose last byte is 0.
inline Value last_byte_of(Value word) { return word >> 56; }
// Gives 1 for a byte that is not 0, and otherwise 0. It has no branch for the verifier to follow.
inline Value one_unless_nul(Value byte) { return (byte + 0xff) >> 8; }

class Locals : Handler {
 public:
  Locals(const Handler& handler, const Slot& slot) : Handler(handler), slot_(slot) {}

  Trails trails;

  void start_block(const FunctionPlan& function);

  [[nodiscard]] bool is_string(ir::Operand operand) const;
  [[nodiscard]] std::size_t max_length(ir::Operand string) const;
  [[nodiscard]] Value integer(ir::Operand operand) const;
  [[nodiscard]] Value string(ir::Operand operand) const;  // its ref
  [[nodiscard]] Value either(ir::Operand operand) const;
  // For a string, `value` is the ref of its text. Does nothing for ir::none.
  void assign(ir::LocalId local, Value value);

  // A short handler works on a string of at most two words in place, without calling the library.
  [[nodiscard]] bool is_short_string(ir::Operand operand) const;
  // The words past a string's end may hold anything.
  [[nodiscard]] Value string_word(ir::Operand string, std::uint32_t index) const;
  // Gives the bytes that the copy takes. It may write one word more.
  Value copy_short_string(ir::Operand source, Value pointer, std::uint32_t offset);

  // Writes integers and then strings, as keys and records hold them, and gives their size in bytes.
  // They go `offset` bytes after `pointer`, and `start` gives the ref of that place.
  Value pack(const std::vector<ir::Operand>& values, Value pointer, std::uint32_t offset,
             const std::function<Value()>& start);

 private:
  const Slot& slot_;
  const FunctionPlan* function_ = nullptr;
  std::map<ir::LocalId, Value> in_registers_;
};

}  // namespace spile::bpf
