// Finds the handlers that touch their shared globals only once in a run. One load or store is atomic by
// itself, so these need less of a lock, and are not skipped when they interrupt another handler.
#pragma once

#include <optional>
#include <vector>

#include "compiler/ir/effects.hpp"

namespace spile::ir {

class SingleAccess {
 public:
  // `guarded` tells, by global, whether it belongs to the lock in question. `bodies` are that lock's
  // handlers.
  SingleAccess(const Program& program, const std::vector<Effects>& effects, std::vector<bool> guarded,
               std::vector<FunctionId> bodies);

  // Whether each run reads or changes one integer at most, and never takes an element away.
  [[nodiscard]] bool needs_no_lock() const;

  struct Read {
    BlockId block = 0;
    std::size_t index = 0;        // of its Op::find, or of a scalar's Op::get
    bool tests_presence = false;  // as `in` does
  };
  // The handler's only use of these globals, if that is to read one integer which no run changes twice. While
  // the lock's holder stands still, such a read sees the value from before the holder's run or from after it.
  [[nodiscard]] std::optional<Read> lone_read(FunctionId body) const;

 private:
  [[nodiscard]] bool uses_guarded(const Instruction& instruction) const;
  [[nodiscard]] bool is_plain_integer(const Instruction& instruction) const;
  [[nodiscard]] bool is_changed_once(GlobalId global) const;

  const Program& program_;
  const std::vector<Effects>& effects_;  // by function
  std::vector<bool> guarded_;
  std::vector<FunctionId> bodies_;
};

}  // namespace spile::ir
