// Optimized code often keeps no copy of a parameter, and DWARF then says "what this register held on entry".
// A second probe, at Scope::Contents::function_entry, saves such registers under the thread and the frame.
#pragma once

#include <set>

#include "compiler/ir/builder.hpp"
#include "platform/arch/arch.hpp"

namespace spile::target {

// Use one for each handler. If needed() once the handler is lowered, then each of its sites needs a
// companion at its function's entry, whose handler emit_saving() writes.
class EntryValues {
 public:
  [[nodiscard]] bool needed() const { return !registers_.empty(); }
  void emit_saving(const Arch& arch, ir::Builder& builder) const;

  // Appends an array to the program's globals on first use. Faults if the entry was not seen.
  ir::Operand emit_read(ir::Register name, ir::Operand frame, ir::Builder& builder);

 private:
  std::set<ir::Register> registers_;
};

}  // namespace spile::target
