#include "compiler/semantics/passes/elision.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "compiler/semantics/effects/usage.hpp"
#include "compiler/source/other_tracers.hpp"
#include "compiler/source/spelling.hpp"
#include "compiler/syscalls/calls.hpp"

namespace spile::semantics {
namespace {

// SystemTap drops even `while (1) {}`. Here it stays, and so ends with an error that names its line.
bool is_endless(const Statement& loop) {
  const Expression& condition = loop.expressions[1];
  return !condition.present() || (condition.kind == ExpressionKind::number && condition.number != 0);
}

// One round over the program, with what was read and had effects at its start.
class Elider {
 public:
  Elider(Program& program, const Inputs& inputs, Elision mode)
      : program_(program),
        inputs_(inputs),
        warns_(mode == Elision::with_warnings),
        effects_(program),
        globals_(global_usage(program)) {}

  // Returns whether anything was removed.
  bool run() {
    for (Procedure& procedure : program_.procedures) {
      if (!procedure.is_live) continue;
      locals_ = local_usage(procedure);
      simplify(procedure.body);
    }
    auto remaining = std::ranges::count(program_.probes, false, &Probe::is_elided);
    for (Probe& probe : program_.probes) {
      if (probe.is_elided || !is_empty(program_.procedures[probe.handler].body)) continue;
      if (!counter_name(probe).empty()) continue;
      // A script whose probes all do nothing still runs until it is stopped, so the last one stays.
      probe.is_elided = remaining > 1 && may_remove(probe.location);
      if (probe.is_elided) --remaining;
      warn("empty-probe", probe.location, "Eliding a probe that does nothing");
    }
    return changed_;
  }

 private:
  // Also records that something is removed.
  bool may_remove(Location location) {
    if (inputs_.options.unoptimized && program_.origins.of(location) != Origin::tapset) return false;
    changed_ = true;
    return true;
  }

  void warn(const char* id, Location location, std::string message) const {
    if (!warns_ || inputs_.options.unoptimized || program_.origins.of(location) != Origin::script) return;
    inputs_.diagnostics.warning(id, location, std::move(message));
  }

  // The script's own unread globals are displayed at the end, and staprun reads some per-hit ones.
  [[nodiscard]] bool is_never_read(const Expression& variable) const {
    if (!is_global(variable)) return !locals_[index_of(variable)].read;
    const Global& global = program_.globals[index_of(variable)];
    return global.origin != Origin::script && !global.shape.per_hit && !globals_[index_of(variable)].read;
  }

  // Returns whether the expression itself was a dead store.
  bool remove_dead_stores(Expression& expression) {
    for (Expression& operand : expression.operands) remove_dead_stores(operand);
    const bool is_store = expression.kind == ExpressionKind::sample ||
                          (expression.kind == ExpressionKind::assign && expression.op == Operator::none);
    if (!is_store) return false;
    const Expression* variable = variable_under(expression.operands[0]);
    if (!variable || !is_never_read(*variable) || effects_.of(expression.operands[0])) return false;
    if (!may_remove(expression.location)) return false;
    warn("unused-assignment", expression.location,
         fmt::format("Eliding assignment to '{}', which is never read", variable->text));
    replace_by_part(expression, expression.operands[1]);
    return true;
  }

  // What is left of an expression whose value is not wanted.
  Statement effects_of(Expression expression) {
    if (!effects_.of(expression)) return make_block(expression.location);
    if (effects_.of_node(expression) || expression.kind == ExpressionKind::entry) {
      return make_statement(std::move(expression));
    }
    std::vector<Expression>& operands = expression.operands;
    if (expression.kind == ExpressionKind::conditional) {
      Statement choice = make_if(std::move(operands[0]), effects_of(std::move(operands[1])));
      choice.children.push_back(effects_of(std::move(operands[2])));
      return choice;
    }
    if (expression.op == Operator::logical_and || expression.op == Operator::logical_or) {
      Statement choice = make_if(std::move(operands[0]), effects_of(std::move(operands[1])));
      if (expression.op == Operator::logical_or) {
        choice.children.insert(choice.children.begin(), make_block(expression.location));
      }
      return choice;
    }
    Statement sequence = make_block(expression.location);
    for (Expression& operand : operands) sequence.children.push_back(effects_of(std::move(operand)));
    return sequence;
  }

  void simplify(Statement& statement) {
    bool was_dead_store = false;
    syntax::for_each_expression(statement,
                                [&](Expression& part) { was_dead_store = remove_dead_stores(part); });
    for (Statement& child : statement.children) simplify(child);

    std::vector<Statement>& children = statement.children;
    const bool is_hollow = std::all_of(children.begin(), children.end(), is_empty);
    switch (statement.kind) {
      case StatementKind::block: std::erase_if(children, is_empty); break;
      case StatementKind::expression: simplify_discarded(statement, was_dead_store); break;
      case StatementKind::if_else:
        if (is_hollow && may_remove(statement.location)) {
          statement = effects_of(std::move(statement.expressions[0]));
        }
        break;
      case StatementKind::loop:
        if (is_hollow && !is_endless(statement)) remove_unless_header_has_effects(statement);
        break;
      case StatementKind::foreach:
        if (is_hollow) remove_unless_header_has_effects(statement);
        break;
      case StatementKind::try_catch:
        if (is_empty(children[0])) remove_unless_header_has_effects(statement);
        break;
      default: break;
    }
  }

  void simplify_discarded(Statement& statement, bool was_dead_store) {
    Expression& expression = statement.expressions[0];
    const bool has_effects = effects_.of(expression);
    if (has_effects && (effects_.of_node(expression) || expression.kind == ExpressionKind::entry)) return;
    if (!may_remove(statement.location)) return;
    if (!has_effects && !was_dead_store) {
      warn("unused-expression", expression.location, "Eliding an expression that has no effect");
    }
    statement = effects_of(std::move(expression));
  }

  void remove_unless_header_has_effects(Statement& statement) {
    bool has_effects = false;
    syntax::for_each_expression(statement, [&](const Expression& part) { has_effects |= effects_.of(part); });
    if (!has_effects && may_remove(statement.location)) statement = make_block(statement.location);
  }

  Program& program_;
  const Inputs& inputs_;
  bool warns_;
  Effects effects_;
  std::vector<Usage> globals_, locals_;
  bool changed_ = false;
};

// A system call's alias sets only the variables that the script names, so a misspelt one has no neighbour.
void add_variables_of_call(const probes::Match& match, std::vector<std::string>& names) {
  if (match.system_call == nullptr) return;
  names.insert(names.end(), {"name", match.is_return ? "retstr" : "argstr"});
  if (match.is_return) names.emplace_back("retval");
  for (const syscalls::Parameter& parameter : match.system_call->call->parameters)
    for (const syscalls::Variable& variable : parameter.variables) names.emplace_back(variable.name);
}

void warn_of_unassigned_locals(const Program& program, const Procedure& procedure,
                               const std::function<bool(const std::string&)>& is_function,
                               source::Diagnostics& diagnostics) {
  const std::vector<Usage> usage = local_usage(procedure);
  for (std::size_t n = procedure.parameter_count; n < usage.size(); ++n) {
    const Local& local = procedure.locals[n];
    if (usage[n].written || program.origins.of(local.location) != Origin::script) continue;
    std::vector<std::string> names;
    for (std::size_t other = 0; other < usage.size(); ++other) {
      if (usage[other].written || other < procedure.parameter_count)
        names.push_back(procedure.locals[other].name);
    }
    for (const Global& global : program.globals) {
      if (global.origin == Origin::script) names.push_back(global.shape.name);
    }
    std::vector<source::Note> notes;
    if (is_function(local.name))
      notes.push_back({{}, fmt::format("to call the function, write {}()", local.name)});
    if (procedure.probe) {
      const probes::Match& site = program.probes[*procedure.probe].matches[0];
      add_variables_of_call(site, names);
      if (site.scope &&
          std::ranges::count(site.scope->contents().variables, local.name, &debuginfo::Variable::name) != 0)
        notes.push_back({{}, fmt::format("for the probed code's variable, write ${}", local.name)});
    }
    std::erase(names, local.name);
    if (notes.empty()) notes = source::did_you_mean(local.name, names);
    if (notes.empty()) notes = source::advice_for_word(local.name);
    diagnostics.warning("unassigned-local", local.location,
                        fmt::format("never-assigned local variable '{}'", local.name), std::move(notes));
  }
}

}  // namespace

void elide(Program& program, const Inputs& inputs, Elision mode) {
  mark_live_procedures(program);
  // Later rounds remove only what earlier ones left without a use, which is no news to the user.
  for (; Elider(program, inputs, mode).run(); mode = Elision::quiet) mark_live_procedures(program);
}

void warn_of_idle_variables(const Program& program,
                            const std::function<bool(const std::string&)>& is_function,
                            source::Diagnostics& diagnostics) {
  for (const Procedure& procedure : program.procedures)
    warn_of_unassigned_locals(program, procedure, is_function, diagnostics);
  const std::vector<Usage> usage = global_usage(program);
  for (GlobalId id = 0; id < usage.size(); ++id) {
    const Global& global = program.globals[id];
    if (global.origin != Origin::script || usage[id].written) continue;
    if (!usage[id].read) {
      diagnostics.warning("unused-global", global.location,
                          fmt::format("Eliding unused variable '{}'", global.shape.name));
    } else if (!global.initial.present()) {
      diagnostics.warning("unassigned-global", global.location,
                          fmt::format("never-assigned global variable '{}'", global.shape.name));
    }
  }
}

}  // namespace spile::semantics
