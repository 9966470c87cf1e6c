// What the expressions that read the probed program mean at one site, in the terms of compiler/target.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <variant>
#include <vector>

#include "compiler/semantics/program/inputs.hpp"
#include "compiler/semantics/program/program.hpp"
#include "compiler/target/access.hpp"
#include "compiler/target/entry_values.hpp"

namespace spile::semantics {

// Whether it is a $variable, @cast or @var, or applies `->`, `[]`, `&` or `$` to something.
bool is_access(const Expression& expression);

// The type that an access gives is the same at all sites.
ir::Type access_type(const Expression& access);

// Whether the root of a path is a pointer to compute, as in `f()->a` and `(&$x->a)->b`, and not a name or a
// cast.
bool is_computed_root(const Expression& root);

struct AccessPath {
  const Expression* root = nullptr;      // if computed, a pointer that is cast automatically
  std::vector<const Expression*> steps;  // `member` and `subscript` nodes, from the root outwards
  target::Access::Want want = target::Access::Want::value;
};
AccessPath path_of(const Expression& access);

// Where an expression stands.
struct Place {
  const Procedure& procedure;
  bool at_entry = false;  // inside @entry
};

class TargetValues {
 public:
  // For code that is the same at all sites.
  TargetValues(const Program& program, const Inputs& inputs) : program_(program), inputs_(inputs) {}
  TargetValues(const Program& program, const Inputs& inputs, std::size_t probe, const probes::Match& match)
      : program_(program), inputs_(inputs), probe_(probe), match_(&match) {}

  const probes::Match* site(Place place);  // null if there is none
  const probes::Match* entry_site();
  target::Context context(Place place);

  // The value of `$$name` and the like, else null.
  const std::string* site_string(const Expression& access, Place place);
  // The access, with its operands absent.
  std::variant<target::Access, target::Error> describe(const AccessPath& path, Place place);
  target::Result check(const Expression& access, Place place);
  std::variant<std::int64_t, target::Error> constant(const Expression& constant, Place place);
  std::variant<const debuginfo::CType*, target::Error> enumeration(const Expression& enum_name, Place place);

  // The value of @defined(expression).
  bool is_defined(Expression expression, Place place);
  // Replaces each @defined by its value.
  void settle_defined(Expression& expression, Place place);

 private:
  bool resolves(const Expression& expression, Place place);
  target::Pointee pointee_of(const Expression& expression, Place place);
  target::Pointee pointee_of_variable(const Expression& variable, Place place);
  target::Pointee pointee_of_result(const Procedure& function, bool at_entry);

  const Program& program_;
  const Inputs& inputs_;
  std::optional<std::size_t> probe_;
  const probes::Match* match_ = nullptr;
  std::map<const probes::Match*, std::optional<probes::Match>> entries_;
  std::map<const void*, target::Pointee> pointees_;  // by Local, Global or Procedure
  std::vector<const void*> in_progress_;
  target::EntryValues entry_registers_;  // so that a check allows what lowering can read through its own
};

// Visits each statement's expressions outside the tapset, with the values of their probe's first site.
void for_each_script_expression(Program& program, const Inputs& inputs,
                                const std::function<void(Expression&, Place, TargetValues&)>& visit);

}  // namespace spile::semantics
