// The IR program as it is written. A global or function enters it when some lowered code first needs it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/ir/builder.hpp"
#include "compiler/semantics/program/inputs.hpp"
#include "compiler/semantics/program/program.hpp"

namespace spile::lowering {

using semantics::ProcedureId;
using source::Location;

// Finds a function's equal among those that were added through it.
class FunctionSet {
 public:
  // Returns the function's id, and whether it is new.
  std::pair<ir::FunctionId, bool> add(ir::Program& program, ir::Function function);

 private:
  std::unordered_multimap<std::size_t, ir::FunctionId> by_hash_;
};

class Unit {
 public:
  Unit(const semantics::Program& script, const semantics::Inputs& inputs, ir::Program& program);

  [[nodiscard]] const semantics::Program& script() const { return script_; }
  [[nodiscard]] const semantics::Inputs& inputs() const { return inputs_; }
  [[nodiscard]] ir::Program& program() const { return tables_.program(); }
  ir::Tables& tables() { return tables_; }

  ir::Operand string(std::string_view literal);  // cut to what a string can hold
  ir::PositionId position(Location location);

  ir::GlobalId global(semantics::GlobalId id);
  [[nodiscard]] std::vector<ir::GlobalId> script_globals() const;  // those in use that the user declared
  ir::GlobalId own_global(const ir::Global& shape);  // that only generated code uses; one for each name
  ir::GlobalId abort_flag();                         // set while __abort() unwinds a handler

  ir::FunctionId reserve_function();
  ir::FunctionId add_function(ir::Function function) {
    return copies_.add(program(), std::move(function)).first;
  }
  ir::FunctionId pattern(const std::string& text);
  // Of a procedure that is the same at all sites. Its code is written by lower_pending_functions().
  ir::FunctionId shared_function(ProcedureId procedure);
  void lower_pending_functions();

  bool is_recursive(ProcedureId procedure) { return facts(procedure).is_recursive; }
  bool may_abort(ProcedureId procedure) { return facts(procedure).may_abort; }

 private:
  struct CallFacts {
    bool is_recursive = false, may_abort = false;
  };
  const CallFacts& facts(ProcedureId procedure);

  const semantics::Program& script_;
  const semantics::Inputs& inputs_;
  ir::Tables tables_;
  std::vector<semantics::GlobalId> match_groups_;
  std::unordered_map<std::uint64_t, ir::PositionId> positions_;
  std::vector<ir::GlobalId> globals_;
  std::map<std::string, ir::GlobalId> own_globals_;
  std::map<std::string, ir::FunctionId> patterns_;
  std::map<ProcedureId, ir::FunctionId> shared_;
  std::vector<ProcedureId> pending_;
  FunctionSet copies_;
  std::vector<std::vector<ProcedureId>> callees_;
  std::vector<bool> calls_abort_;
  std::map<ProcedureId, CallFacts> facts_;
};

}  // namespace spile::lowering
