#include "compiler/semantics/passes/specialization.hpp"

#include <algorithm>
#include <map>

#include "compiler/semantics/effects/usage.hpp"
#include "compiler/semantics/sites/folding.hpp"
#include "compiler/semantics/sites/target_values.hpp"

namespace spile::semantics {
namespace {

// A name with no module is looked up in the site's own, except by the tapset's functions.
bool depends_on_site(const Expression& expression, const Procedure& procedure) {
  const bool uses_site_module = !procedure.is_function || procedure.origin != Origin::tapset;
  const std::size_t operand_count = expression.operands.size();
  switch (expression.kind) {
    case ExpressionKind::target_variable:
    case ExpressionKind::user_register:
    case ExpressionKind::entry: return true;
    case ExpressionKind::global_variable: return uses_site_module;
    case ExpressionKind::cast:
    case ExpressionKind::enum_name: return uses_site_module && operand_count < 3;
    case ExpressionKind::enum_value: return uses_site_module && operand_count < 2;
    default: return false;
  }
}

void mark_site_dependence(Program& program) {
  std::vector<std::vector<ProcedureId>> callers(program.procedures.size());
  std::vector<ProcedureId> found;
  for (ProcedureId id = 0; id < program.procedures.size(); ++id) {
    const Procedure& procedure = program.procedures[id];
    if (!procedure.is_live) continue;
    for (const ProcedureId callee : callees(procedure.body)) callers[callee].push_back(id);
    syntax::walk(procedure.body, [&](const Expression& expression) {
      if (depends_on_site(expression, procedure)) found.push_back(id);
    });
  }
  while (!found.empty()) {
    const ProcedureId id = found.back();
    found.pop_back();
    if (program.procedures[id].depends_on_site) continue;
    program.procedures[id].depends_on_site = true;
    found.insert(found.end(), callers[id].begin(), callers[id].end());
  }
}

// A handler, then the functions below it that depend on the site.
std::vector<ProcedureId> family_of(const Program& program, ProcedureId handler) {
  std::vector<ProcedureId> family = {handler};
  for (std::size_t n = 0; n < family.size(); ++n) {
    for (const ProcedureId callee : callees(program.procedures[family[n]].body)) {
      const bool is_new = std::find(family.begin(), family.end(), callee) == family.end();
      if (is_new && program.procedures[callee].depends_on_site) family.push_back(callee);
    }
  }
  return family;
}

// A probe at a function's very entry is the better one, unless the handler needs what only the prologue
// stores: a parameter's address, or one that came in a floating-point register.
void skip_prologues(Program& program, const Inputs& inputs, std::size_t probe,
                    const std::vector<ProcedureId>& family) {
  for (probes::Match& match : program.probes[probe].matches) {
    std::optional<probes::Match> later = match.after_prologue ? match.after_prologue() : std::nullopt;
    if (!later) continue;
    TargetValues at_entry(program, inputs, probe, match);
    TargetValues after(program, inputs, probe, *later);
    bool gains = false;
    for (const ProcedureId id : family) {
      const Procedure& procedure = program.procedures[id];
      syntax::walk(procedure.body, [&](const Expression& node) {
        if (gains || !is_access(node) || path_of(node).root->kind != ExpressionKind::target_variable) return;
        const auto is_gained = [&](const Expression& access) {
          return at_entry.check(access, {procedure}).error && !after.check(access, {procedure}).error;
        };
        gains = is_gained(node);
        if (node.text != "$$parms" && node.text != "$$vars") return;
        for (const debuginfo::Variable& variable : later->scope->contents().variables) {
          Expression parameter = node;
          parameter.text = "$" + variable.name;
          gains |= variable.is_parameter && is_gained(parameter);
        }
      });
    }
    if (!gains) continue;
    match.site.event = later->site.event;
    match.scope = later->scope;
  }
}

struct Question {
  const Expression& defined;
  Place place;
};

void find_questions(const Expression& expression, Place place, std::vector<Question>& questions) {
  if (expression.kind == ExpressionKind::defined) return questions.push_back({expression, place});
  place.at_entry |= expression.kind == ExpressionKind::entry;
  for (const Expression& operand : expression.operands) find_questions(operand, place, questions);
}

std::vector<Question> questions_in(const Procedure& procedure) {
  std::vector<Question> questions;
  syntax::walk(procedure.body, [&](const Statement& statement) {
    syntax::for_each_expression(
        statement, [&](const Expression& part) { find_questions(part, {procedure}, questions); });
  });
  return questions;
}

// Works on a copy, since the answers depend on the rest of the procedure. Folding after each statement keeps
// the questions in a branch that is ruled out from being asked, and so their modules from being opened.
void settle(Statement& statement, const Procedure& procedure, TargetValues& values) {
  syntax::for_each_expression(statement, [&](Expression& part) {
    values.settle_defined(part, {procedure});
    fold_conditions(part);
  });
  if (statement.kind == StatementKind::if_else && statement.expressions[0].kind == ExpressionKind::number) {
    statement.children.resize(2);
    replace_by_part(statement, statement.children[statement.expressions[0].number != 0 ? 0 : 1]);
    return settle(statement, procedure, values);
  }
  for (Statement& child : statement.children) settle(child, procedure, values);
}

void settle(Procedure& procedure, TargetValues& values) {
  Statement body = procedure.body;
  settle(body, procedure, values);
  fold_conditions(body);
  procedure.body = std::move(body);
}

std::vector<std::vector<probes::Match>> group_sites(const Program& program, const Inputs& inputs,
                                                    std::size_t probe,
                                                    const std::vector<ProcedureId>& family) {
  const std::vector<probes::Match>& matches = program.probes[probe].matches;
  std::vector<Question> questions;
  for (const ProcedureId id : family) {
    for (const Question& question : questions_in(program.procedures[id])) questions.push_back(question);
  }
  if (questions.empty() || matches.size() == 1) return {matches};

  std::vector<std::vector<probes::Match>> groups;
  std::map<std::vector<bool>, std::size_t> group_of_answers;
  for (const probes::Match& match : matches) {
    TargetValues values(program, inputs, probe, match);
    std::vector<bool> answers;
    answers.reserve(questions.size());
    for (const Question& question : questions) {
      answers.push_back(values.is_defined(question.defined.operands[0], question.place));
    }
    const auto [group, added] = group_of_answers.try_emplace(std::move(answers), groups.size());
    if (added) groups.emplace_back();
    groups[group->second].push_back(match);
  }
  return groups;
}

// Gives a probe its own, settled, copies of a family of procedures.
void instantiate(Program& program, const Inputs& inputs, std::size_t probe,
                 const std::vector<ProcedureId>& family) {
  const ProcedureId first = program.procedures.size();
  for (const ProcedureId original : family) {
    Procedure& copy = program.procedures.emplace_back(program.procedures[original]);
    copy.probe = probe;
    copy.is_live = true;
    syntax::walk(copy.body, [&](Expression& expression) {
      const auto member = std::find(family.begin(), family.end(), called_procedure(expression));
      if (member != family.end()) bind_to_procedure(expression, first + (member - family.begin()));
    });
  }
  program.probes[probe].handler = first;
  TargetValues values(program, inputs, probe, program.probes[probe].matches[0]);
  for (ProcedureId id = first; id < program.procedures.size(); ++id) settle(program.procedures[id], values);
}

}  // namespace

void specialize(Program& program, const Inputs& inputs) {
  mark_site_dependence(program);
  TargetValues shared(program, inputs);
  for (Procedure& procedure : program.procedures) {
    if (procedure.is_live && !procedure.depends_on_site && !questions_in(procedure).empty())
      settle(procedure, shared);
  }
  for (std::size_t probe = 0, count = program.probes.size(); probe < count; ++probe) {
    const Procedure& handler = program.procedures[program.probes[probe].handler];
    if (!handler.is_live || !handler.depends_on_site) continue;
    const std::vector<ProcedureId> family = family_of(program, program.probes[probe].handler);
    skip_prologues(program, inputs, probe, family);
    std::vector<std::vector<probes::Match>> groups = group_sites(program, inputs, probe, family);
    for (std::size_t n = 0; n < groups.size(); ++n) {
      const Probe& original = program.probes[probe];
      if (n > 0) program.probes.push_back({.location = original.location, .aliases = original.aliases});
      const std::size_t variant = n == 0 ? probe : program.probes.size() - 1;
      program.probes[variant].matches = std::move(groups[n]);
      instantiate(program, inputs, variant, family);
    }
  }
  mark_live_procedures(program);
}

}  // namespace spile::semantics
