// Lowers one function or handler. Its parts are defined by topic: statements.cpp, expressions.cpp,
// printing.cpp, percentiles.cpp, target_access.cpp, guru_code.cpp and entry_stack.cpp.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "compiler/lowering/unit.hpp"
#include "compiler/semantics/sites/target_values.hpp"
#include "compiler/target/entry_values.hpp"

namespace spile::lowering {

using ir::Operand;
using syntax::Expression;
using syntax::Statement;

// What a handler shares with the functions that are lowered anew for its site.
struct SiteState {
  semantics::TargetValues values;
  bool at_entry = false;  // it is the handler that evaluates a return probe's @entry expressions
  target::EntryValues entry_registers;
  std::map<ProcedureId, ir::FunctionId> functions;
};

// The values of @entry wait for the return in arrays keyed by task and depth.
struct EntryStack {
  std::string name;
  std::vector<const Expression*> expressions;      // the `entry` nodes
  const probes::UserReturn* in_program = nullptr;  // null in the kernel
  ir::GlobalId depths = ir::none;
  std::vector<ir::GlobalId> values;  // for each expression
};
// The columns of Site::numbers at a return in a program, and at the entry that pairs with it.
enum ReturnColumn : std::uint8_t { function_column, has_returned_column };
std::vector<const Expression*> distinct_entry_expressions(const Statement& body);

class ProcedureLowering {
 public:
  ProcedureLowering(Unit& unit, SiteState& site, ProcedureId procedure);

  // Call one of these, once. The entry handler comes before the return's, as it makes the stack's arrays.
  ir::Function lower_function();
  ir::Function lower_handler(const EntryStack* stack);
  ir::Function lower_entry_handler(EntryStack& stack);

 private:
  using Operands = std::vector<Operand>;
  using Action = std::function<void()>;
  struct Loop {
    ir::BlockId next_turn, after;
  };
  // A variable, or an element whose keys have been evaluated.
  struct Target {
    const Expression& variable;
    Operands keys;
  };
  struct Aggregate {
    ir::GlobalId global;
    Operands cursor;  // empty for a scalar
    Operands keys;
  };

  // statements.cpp
  void statement(const Statement& code);
  void if_else(const Statement& code);
  void loop(const Statement& code);
  void foreach_element(const Statement& code);
  void foreach_bucket(const Statement& code);
  void loop_body(const Statement& code, Loop loop);
  void try_catch(const Statement& code);
  void next(const Statement& code);
  void erase(const Expression& target);
  void charge(Location location);
  void stop_at_limit(Operand remaining, ir::BlockId after);
  void scan(ir::GlobalId array, const Operands& pattern, const std::function<void(Operand)>& on_match);
  void require_match(ir::GlobalId array, Operand cursor, const Operands& pattern, ir::BlockId otherwise);
  void when(Operand condition, const Action& then);
  void fault_if(Operand condition, const char* message);
  void continue_at(ir::BlockId block);
  void at(Location location);

  // expressions.cpp
  Operand value(const Expression& node);
  void discard(const Expression& node);
  void branch(const Expression& condition, ir::BlockId if_true, ir::BlockId if_false);
  Operands values(std::span<const Expression> nodes, const Expression* followed_by = nullptr);
  Operand copy(Operand operand);
  Operand unary(const Expression& node);
  Operand binary(const Expression& node);
  Operand arithmetic(const Expression& node, Operand left, Operand right);
  Operand truth(const Expression& node);
  Operand conditional(const Expression& node);
  Operand assignment(const Expression& node, bool is_used);
  Operand update(const Expression& node, const Target& target, Operand operand);
  Operand element(const Expression& node);
  Operand membership(const Expression& node);
  Operand call(const Expression& node);
  Operand call(ProcedureId procedure, Operands arguments);
  Operand intrinsic(const Expression& node);
  ir::FunctionId function_for(ProcedureId procedure);
  Aggregate aggregate(const Expression& node);
  Operand extract(const Expression& node);
  Operand statistic(const Aggregate& aggregate, ir::Statistic which);
  Operand histogram(const Aggregate& aggregate);
  void require_samples(const Aggregate& aggregate, Location location);
  ir::LocalId local(std::size_t index);
  ir::GlobalId global(const Expression& variable);
  Operand get(ir::GlobalId global, Operands cursor);
  Operands insert(const Target& target);
  Operand load(const Target& target);
  void store(const Target& target, Operand value);
  Operand zero(ir::Type type);

  // printing.cpp
  Operand print(const Expression& node);
  Operand print_formatted(const Expression& node, bool to_string);
  Operand print_histogram(const Expression& node, bool to_string);
  Operand output(const ir::Format& format, Operands arguments, bool to_string);
  Operand join(Operand left, Operand right);
  void describe_origin();
  void describe(ir::Datum what, Operands values);
  void describe_histogram(const Aggregate& source);

  // percentiles.cpp
  Operand percentile(const Expression& node);
  std::optional<ir::GlobalId> bucket_counts(const Expression& variable);
  void count_for_percentiles(const Target& target, Operand sample);
  // `keys` is a pattern as for scan(). `cursor` counts only if that has no wildcard.
  void forget_percentiles(const Expression& variable, const Operands& keys, Operand cursor = {});
  // `visit` takes a bucket's number and the cursor of its count.
  void for_each_bucket(const Aggregate& source, ir::GlobalId counts,
                       const std::function<void(Operand, Operand)>& visit);

  // target_access.cpp
  Operand target_value(const Expression& node);
  Operand access(const Expression& node, Operand assigned = {});
  Operand read_register(const Expression& node);
  Operand read_counter(const Expression& node);
  Operand unresolved(const Expression& node, Location location, const target::Error& error);
  [[nodiscard]] semantics::Place place() const { return {procedure_, site_.at_entry}; }

  // guru_code.cpp
  Operand embedded_expression(const Expression& node);
  void embedded_body(const Expression& node);
  Operand run_embedded(const Expression& node, ir::EmbeddedCode code, Operands arguments);
  Operand assign_to_target(const Expression& node);

  // entry_stack.cpp
  void pop_entry_values(const EntryStack& stack);
  Operand entry_value(const Expression& node);

  Unit& unit_;
  SiteState& site_;
  ProcedureId id_;
  const semantics::Procedure& procedure_;
  ir::Function function_;
  ir::Builder builder_;
  std::vector<ir::LocalId> locals_;
  std::vector<Loop> loops_;
  std::vector<std::pair<const Expression*, Operand>> entry_values_;
};

ir::Statistic statistic_for(syntax::Extractor extractor);

}  // namespace spile::lowering
