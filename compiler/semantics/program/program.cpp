#include "compiler/semantics/program/program.hpp"

#include <set>

#include "compiler/semantics/program/intrinsics.hpp"

namespace spile::semantics {
namespace {

constexpr std::int64_t unknown_callee = INT64_MIN;

}  // namespace

Origin Origins::of(Location location) const {
  if (!location.known()) return Origin::tapset;
  const auto found = files_.find(&sources_->file(sources_->outermost(location)));
  return found == files_.end() ? Origin::script : found->second;
}

MemoryHooks memory_hooks(bool user_space, bool to_string) {
  if (user_space)
    return {Hook::check_user_memory, to_string ? Hook::sprint_user_memory : Hook::print_user_memory};
  return {Hook::check_memory, to_string ? Hook::sprint_memory : Hook::print_memory};
}

AliasNotes::AliasNotes(source::Diagnostics& diagnostics, const std::vector<source::Note>& aliases) {
  for (const source::Note& note : aliases) scopes_.emplace_back(diagnostics, note);
}

AliasNotes::AliasNotes(source::Diagnostics& diagnostics, const Program& program, const Procedure& procedure) {
  if (!procedure.probe) return;
  for (const source::Note& note : program.probes[*procedure.probe].aliases) {
    scopes_.emplace_back(diagnostics, note);
  }
}

std::string counter_name(const Probe& probe) {
  const auto* event = std::get_if<abi::PerfEvent>(&probe.matches[0].site.event);
  return event ? event->counter : "";
}

std::optional<std::uint32_t> counter_number(const Program& program, const std::string& name) {
  std::set<std::string> names;
  for (const Probe& probe : program.probes) names.insert(counter_name(probe));
  names.erase("");
  const auto found = names.find(name);
  if (found == names.end()) return std::nullopt;
  return std::distance(names.begin(), found);
}

const char* type_name(ir::Type type) {
  switch (type) {
    case ir::Type::integer: return "long";
    case ir::Type::string: return "string";
    case ir::Type::stats: return "stats";
    case ir::Type::nothing: break;
  }
  return "unknown";
}

Expression make_number(std::int64_t number, Location location) {
  return {.kind = ExpressionKind::number, .location = location, .number = number};
}

Expression wrap(ExpressionKind kind, Expression operand) {
  Expression wrapped{.kind = kind, .location = operand.location};
  wrapped.operands.push_back(std::move(operand));
  return wrapped;
}

Statement make_block(Location location) { return {.kind = StatementKind::block, .location = location}; }

Statement make_statement(Expression expression) {
  Statement statement{.kind = StatementKind::expression, .location = expression.location};
  statement.expressions.push_back(std::move(expression));
  return statement;
}

Statement make_if(Expression condition, Statement then) {
  Statement statement = make_statement(std::move(condition));
  statement.kind = StatementKind::if_else;
  statement.children.push_back(std::move(then));
  return statement;
}

bool is_empty(const Statement& statement) {
  return statement.kind == StatementKind::block && statement.children.empty();
}

bool is_assignment(const Expression& expression) {
  return expression.kind == ExpressionKind::assign || expression.kind == ExpressionKind::sample ||
         expression.kind == ExpressionKind::pre_increment ||
         expression.kind == ExpressionKind::post_increment;
}

const Expression* variable_under(const Expression& expression) {
  if (expression.kind == ExpressionKind::element || expression.kind == ExpressionKind::histogram) {
    return variable_under(expression.operands[0]);
  }
  return expression.kind == ExpressionKind::variable ? &expression : nullptr;
}

// Locals and procedures count up from 0, globals and intrinsics down from -1.
void bind_to_local(Expression& variable, std::size_t index) { variable.number = std::int64_t(index); }
void bind_to_global(Expression& variable, GlobalId global) { variable.number = ~std::int64_t(global); }
bool is_global(const Expression& variable) { return variable.number < 0; }
std::size_t index_of(const Expression& variable) {
  return is_global(variable) ? ~variable.number : variable.number;
}

void bind_to_procedure(Expression& call, ProcedureId procedure) { call.number = std::int64_t(procedure); }
void bind_to_intrinsic(Expression& call, const Intrinsic& intrinsic) {
  call.number = ~(&intrinsic - intrinsics().data());
}
void bind_to_nothing(Expression& call) { call.number = unknown_callee; }

std::optional<ProcedureId> called_procedure(const Expression& expression) {
  if (expression.kind != ExpressionKind::call || expression.number < 0) return std::nullopt;
  return expression.number;
}

const Intrinsic* called_intrinsic(const Expression& expression) {
  if (expression.kind != ExpressionKind::call) return nullptr;
  if (expression.number >= 0 || expression.number == unknown_callee) return nullptr;
  return &intrinsics()[~expression.number];
}

}  // namespace spile::semantics
