#include "compiler/semantics/effects/usage.hpp"

#include <algorithm>

#include "compiler/semantics/effects/embedded_code.hpp"
#include "compiler/semantics/program/intrinsics.hpp"

namespace spile::semantics {
namespace {

class UseFinder {
 public:
  explicit UseFinder(const std::function<void(const Use&)>& visit) : visit_(visit) {}

  void statement(const Statement& code) const {
    const std::vector<Expression>& expressions = code.expressions;
    switch (code.kind) {
      case StatementKind::expression: expression(expressions[0], false); break;
      case StatementKind::loop:
        expression(expressions[0], false);
        expression(expressions[1], true);
        expression(expressions[2], false);
        break;
      case StatementKind::foreach:
        expression(code.header->array, true);
        for (const Expression& key : code.header->slice) expression(key, true);
        expression(code.header->limit, true);
        for (const Expression& key : code.header->keys) written(key, false, false);
        written(code.header->value, false, false);
        break;
      case StatementKind::try_catch:
        if (!expressions.empty()) written(expressions[0], false, false);
        break;
      case StatementKind::delete_value: written(expressions[0], true, true); break;
      default:
        for (const Expression& part : expressions) expression(part, true);
    }
    for (const Statement& child : code.children) statement(child);
  }

 private:
  void expression(const Expression& code, bool is_used) const {
    if (code.kind == ExpressionKind::variable) return visit_({code, true, false, true});
    if (code.kind == ExpressionKind::embedded_code) {
      for (const Expression& named : code.operands)
        visit_({named, true, writes_global(code, named.text), true});
      return;
    }
    std::size_t first = 0;
    if (is_assignment(code)) {
      const bool updates = code.kind != ExpressionKind::sample && code.op != Operator::none;
      written(code.operands[first++], updates, updates && is_used);
    }
    for (; first < code.operands.size(); ++first) expression(code.operands[first], true);
  }

  void written(const Expression& target, bool reads, bool observes) const {
    if (target.kind == ExpressionKind::variable) return visit_({target, reads, true, observes});
    if (target.kind != ExpressionKind::element) return expression(target, true);
    written(target.operands[0], reads, observes);
    for (std::size_t n = 1; n < target.operands.size(); ++n) expression(target.operands[n], true);
  }

  const std::function<void(const Use&)>& visit_;
};

void add_usage(const Procedure& procedure, bool of_globals, std::vector<Usage>& usage) {
  for_each_use(procedure.body, [&](const Use& use) {
    if (is_global(use.variable) != of_globals) return;
    Usage& total = usage[index_of(use.variable)];
    total.read |= use.reads;
    total.written |= use.writes;
    total.observed |= use.observes;
  });
}

}  // namespace

void for_each_use(const Statement& code, const std::function<void(const Use&)>& visit) {
  UseFinder(visit).statement(code);
}

std::vector<Usage> local_usage(const Procedure& procedure) {
  std::vector<Usage> usage(procedure.locals.size());
  add_usage(procedure, false, usage);
  return usage;
}

std::vector<Usage> global_usage(const Program& program) {
  std::vector<Usage> usage(program.globals.size());
  for (const Procedure& procedure : program.procedures) {
    if (procedure.is_live) add_usage(procedure, true, usage);
  }
  return usage;
}

std::vector<ProcedureId> callees(const Statement& code) {
  std::vector<ProcedureId> found;
  syntax::walk(code, [&](const Expression& expression) {
    if (const auto procedure = called_procedure(expression)) found.push_back(*procedure);
  });
  std::sort(found.begin(), found.end());
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return found;
}

std::vector<bool> reachable(const Program& program, std::vector<ProcedureId> roots) {
  std::vector<bool> reached(program.procedures.size());
  while (!roots.empty()) {
    const ProcedureId id = roots.back();
    roots.pop_back();
    if (reached[id]) continue;
    reached[id] = true;
    for (const ProcedureId callee : callees(program.procedures[id].body)) roots.push_back(callee);
  }
  return reached;
}

void mark_live_procedures(Program& program) {
  std::vector<ProcedureId> roots;
  for (const Probe& probe : program.probes) {
    if (!probe.is_elided) roots.push_back(probe.handler);
  }
  for (const auto& [hook, procedure] : program.hooks) roots.push_back(procedure);
  const std::vector<bool> live = reachable(program, std::move(roots));
  for (ProcedureId id = 0; id < live.size(); ++id) program.procedures[id].is_live = live[id];
}

Effects::Effects(const Program& program) : program_(program), procedures_(program.procedures.size()) {
  std::vector<std::vector<ProcedureId>> callers(procedures_.size());
  std::vector<std::pair<ProcedureId, unsigned>> found;
  for (ProcedureId id = 0; id < procedures_.size(); ++id) {
    const Procedure& procedure = program.procedures[id];
    if (!procedure.is_live || !procedure.is_function) continue;
    unsigned own = none;
    syntax::walk(procedure.body, [&](const Expression& expression) { own |= seen_by_caller(expression); });
    for_each_use(procedure.body, [&](const Use& use) {
      if (use.writes && is_global(use.variable)) own |= changes;
    });
    for (const ProcedureId callee : callees(procedure.body)) callers[callee].push_back(id);
    found.emplace_back(id, own);
  }
  while (!found.empty()) {
    auto [id, kinds] = found.back();
    found.pop_back();
    const Procedure& procedure = program.procedures[id];
    if (procedure.origin == Origin::tapset && procedure.returns_value) kinds &= changes;
    if ((kinds & ~procedures_[id]) == 0) continue;
    procedures_[id] |= kinds;
    for (const ProcedureId caller : callers[id]) found.emplace_back(caller, kinds);
  }
}

// Leaves out the writes to variables.
unsigned Effects::seen_by_caller(const Expression& expression) const {
  if (is_assignment(expression)) return variable_under(expression.operands[0]) ? none : changes;
  switch (expression.kind) {
    case ExpressionKind::print: return syntax::print_style(expression.text)->to_string ? none : changes;
    case ExpressionKind::match: return program_.match_groups ? changes : none;
    case ExpressionKind::embedded_code: return is_pure_code(expression) ? none : changes;
    case ExpressionKind::call: {
      if (const auto procedure = called_procedure(expression)) return procedures_[*procedure];
      const Intrinsic* intrinsic = called_intrinsic(expression);
      if (intrinsic && intrinsic->op == ir::Op::raise) return raises;
      if (intrinsic && intrinsic->op == ir::Op::signal) return changes;
      return intrinsic && intrinsic->result != ir::Type::nothing ? none : changes;
    }
    default: return none;
  }
}

bool Effects::of_node(const Expression& expression) const {
  return is_assignment(expression) || seen_by_caller(expression) != none;
}

bool Effects::of(const Expression& expression) const {
  if (expression.kind == ExpressionKind::defined) return false;
  return of_node(expression) || std::any_of(expression.operands.begin(), expression.operands.end(),
                                            [&](const Expression& operand) { return of(operand); });
}

}  // namespace spile::semantics
