// What code reads, writes, calls and does.
#pragma once

#include <functional>
#include <vector>

#include "compiler/semantics/program/program.hpp"

namespace spile::semantics {

struct Use {
  const Expression& variable;
  bool reads = false;
  bool writes = false;
  bool observes = false;  // the value goes somewhere else than back into the variable, as in a bare `n++`
};
void for_each_use(const Statement& code, const std::function<void(const Use&)>& visit);

struct Usage {
  bool read = false, written = false, observed = false;
};
std::vector<Usage> local_usage(const Procedure& procedure);
std::vector<Usage> global_usage(const Program& program);  // by the live procedures

// The functions that code calls directly, each once.
std::vector<ProcedureId> callees(const Statement& code);

// Whether each procedure can be reached from `roots` by calls. The roots can.
std::vector<bool> reachable(const Program& program, std::vector<ProcedureId> roots);

void mark_live_procedures(Program& program);

// Whether evaluating an expression does more than give its value. As in SystemTap, a fault is no effect
// unless the script asks for it: one in the tapset's functions that return a value is not.
class Effects {
 public:
  explicit Effects(const Program& program);

  [[nodiscard]] bool of(const Expression& expression) const;
  [[nodiscard]] bool of_node(const Expression& expression) const;  // leaving out its operands

 private:
  enum Kind : std::uint8_t { none = 0, changes = 1, raises = 2 };
  [[nodiscard]] unsigned seen_by_caller(const Expression& expression) const;

  const Program& program_;
  std::vector<unsigned> procedures_;
};

}  // namespace spile::semantics
