// One BPF function of a handler: an entry, or a chunk of its state machine. The classes here and in
// instruction_writers.hpp keep no state. Each adds the code for one job to the subprogram that it is made
// from.
#pragma once

#include <optional>
#include <string>

#include "compiler/bpf/flow.hpp"
#include "compiler/bpf/locals.hpp"

namespace spile::bpf {

struct Subprogram : Handler {
  Slot& slot;
  Locals& locals;
  Flow& flow;
  std::optional<abi::Form> form;  // a chunk has none: it finds the probe's values in the slot

  // Writes the blocks from `first` up to `last`, which `flow` has planned.
  void write_blocks(std::uint32_t first, std::uint32_t last) const;
};

// Reads what the kernel hands to a program. What its form lacks reads as 0.
struct ProbeContext : Subprogram {
  [[nodiscard]] Value site() const;
  [[nodiscard]] Value read(ir::Context which) const;
  [[nodiscard]] Value read(ir::Register which) const;
  [[nodiscard]] Value argument(std::uint32_t index) const;
  void save_for_chunks() const;
};

// Takes and releases the handler's one lock.
struct Lock : Subprogram {
  void take(const ir::Instruction& lock) const;
  [[nodiscard]] Value try_to_take(const ir::Instruction& lock) const;
  void keep(ir::Operand value) const;
  void postpone() const;
  void take_kept(const ir::Instruction& kept) const;
  void release() const;

 private:
  [[nodiscard]] Value mark() const { return plan.ends_locked ? slot.mark : slot.get(SLOT_FIELD(mark)); }
  // `if_unavailable` gets the offset of the lock's word, and must jump away.
  void claim(const ir::Instruction& lock, const std::function<void(Value)>& if_unavailable) const;
  void finish_postponed_runs(Value offset) const;
};

// Keeps the frames that a run has found.
struct StackCache : Subprogram {
  void forget() const;
  // Only an entry can do this, since the helper takes the program's context.
  void unwind_kernel_if_wanted() const;
};

// Writes the chunks of a state machine, and gives the callback that runs one of them for bpf_loop.
Value write_machine(const Handler& handler);

// Writes the machine of a lock's finisher, and the callback that takes it through the postponed runs.
void write_finisher(const Handler& handler, std::uint32_t lock);

// Writes the program for one form, and gives its name. `step` is what write_machine() gave, if there is a
// machine.
std::string write_entry(const Handler& handler, abi::Form form, Value step);

}  // namespace spile::bpf
