// Binds the names in one procedure, and checks that each construct stands where it may.
#pragma once

#include <string>
#include <unordered_map>

#include "compiler/semantics/linking/library.hpp"

namespace spile::semantics {

class Linker;

// Reports the mistakes that count even in code that is never used: bad formats and alias names.
void check_definitions(const syntax::Script& script, source::Diagnostics& diagnostics);

// A call of an unknown function is left unbound and unreported, since it may be behind an @defined.
class Binder {
 public:
  // `probe_body` is what @probewrite asks about.
  Binder(Linker& linker, Program& program, Procedure& procedure, source::Diagnostics& diagnostics,
         const Statement* probe_body = nullptr);

  // Each returns a bound copy of code that was written in `file`.
  Statement bind(Statement code, const ScriptFile& file);
  Statement bind_alias(const Statement& code, const ScriptFile& file);
  Expression bind_condition(Expression condition, const ScriptFile& file);
  Statement guard(Expression test, const ScriptFile& file, Statement bound_body);

  // Makes each `next` in the procedure's body call this overload, with the arguments that the procedure got.
  void pass_on_to(ProcedureId overload);

 private:
  void bind_statement(Statement& statement);
  void bind_foreach(syntax::ForeachHeader& header);
  void bind_expression(Expression& expression);
  void bind_operands(Expression& expression);
  void bind_variable(Expression& variable);
  void bind_scalar(Expression& variable);
  void bind_array(Expression& variable, std::size_t arity);
  void bind_element(Expression& element, bool allows_wildcards);
  void bind_assigned(Expression& target);
  void bind_call(Expression& call);
  void bind_print(Expression& print);
  void bind_embedded(Expression& code);
  void bind_embedded_body(Statement& body);
  void bind_entry(Expression& entry);
  void spell_out_field(Expression& root) const;
  void bind_access(Expression& access, bool is_assigned);
  void note_arity(const Expression& variable, std::size_t arity);
  [[nodiscard]] bool is_taken_at_entry(const Expression& root) const;
  [[nodiscard]] bool probe_writes(const std::string& name) const;

  Linker& linker_;
  Program& program_;
  Procedure& procedure_;
  source::Diagnostics& diagnostics_;
  const Statement* probe_body_;
  const probes::Match* site_;  // any of the probe's; null in a function
  std::unordered_map<std::string, std::size_t> locals_;
  const ScriptFile* file_ = nullptr;
  bool in_alias_ = false, in_entry_ = false, in_defined_ = false;
  int loop_depth_ = 0;
};

}  // namespace spile::semantics
