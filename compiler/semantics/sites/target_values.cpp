#include "compiler/semantics/sites/target_values.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "compiler/semantics/sites/folding.hpp"

namespace spile::semantics {
namespace {

using Want = target::Access::Want;

std::string optional_text(const Expression& expression, std::size_t operand) {
  return operand < expression.operands.size() ? expression.operands[operand].text : std::string();
}

std::optional<target::Group> group_named(const std::string& name) {
  if (name == "$$vars") return target::Group::vars;
  if (name == "$$parms") return target::Group::parms;
  if (name == "$$locals") return target::Group::locals;
  if (name == "$$return") return target::Group::result;
  return std::nullopt;
}

// The type that all typed values agree on. Plain numbers, such as a null pointer, have no say.
class Agreement {
 public:
  void add(target::Pointee pointee) {
    if (!pointee) return;
    conflicts_ |= agreed_ && !(agreed_ == pointee);
    agreed_ = pointee;
  }
  [[nodiscard]] target::Pointee result() const { return conflicts_ ? target::Pointee{} : agreed_; }

 private:
  target::Pointee agreed_;
  bool conflicts_ = false;
};

}  // namespace

bool is_access(const Expression& expression) {
  switch (expression.kind) {
    case ExpressionKind::target_variable:
    case ExpressionKind::cast:
    case ExpressionKind::global_variable:
    case ExpressionKind::member:
    case ExpressionKind::subscript:
    case ExpressionKind::pretty_print:
    case ExpressionKind::address_of: return true;
    default: return false;
  }
}

bool is_computed_root(const Expression& root) {
  return !is_access(root) || root.kind == ExpressionKind::address_of;
}

ir::Type access_type(const Expression& access) {
  const bool is_text = access.kind == ExpressionKind::pretty_print ||
                       (access.kind == ExpressionKind::target_variable && access.text.starts_with("$$"));
  return is_text ? ir::Type::string : ir::Type::integer;
}

AccessPath path_of(const Expression& access) {
  AccessPath path{&access};
  if (access.kind == ExpressionKind::address_of) path.want = Want::address;
  const bool is_text = access.kind == ExpressionKind::pretty_print;
  if (is_text && access.number > 0) path.want = access.number > 1 ? Want::pretty_deep : Want::pretty;
  if (is_text || path.want != Want::value) path.root = access.operands.data();
  while (path.root->kind == ExpressionKind::member || path.root->kind == ExpressionKind::subscript) {
    path.steps.push_back(path.root);
    path.root = path.root->operands.data();
  }
  std::reverse(path.steps.begin(), path.steps.end());
  return path;
}

// Another probe's code is looked at only for the types that it passes on, so any of its sites will do.
const probes::Match* TargetValues::site(Place place) {
  if (!place.procedure.depends_on_site) return nullptr;
  const std::optional<std::size_t> owner = place.procedure.probe;
  const probes::Match* match = owner && owner != probe_ ? program_.probes[*owner].matches.data() : match_;
  if (!match || !place.at_entry) return match;
  if (!match->is_return) return nullptr;
  const auto [entry, added] = entries_.try_emplace(match);
  if (added) entry->second = inputs_.resolver.entry_of(*match);
  return entry->second ? &*entry->second : nullptr;
}

const probes::Match* TargetValues::entry_site() {
  if (!match_ || !match_->is_return) return nullptr;
  const auto [entry, added] = entries_.try_emplace(match_);
  if (added) entry->second = inputs_.resolver.entry_of(*match_);
  return entry->second ? &*entry->second : nullptr;
}

target::Context TargetValues::context(Place place) {
  const probes::Match* match = site(place);
  return {inputs_.catalog, match ? match->scope.get() : nullptr, &entry_registers_};
}

const std::string* TargetValues::site_string(const Expression& access, Place place) {
  const probes::Match* match = access.kind == ExpressionKind::target_variable ? site(place) : nullptr;
  if (!match) return nullptr;
  const auto found = match->strings.find(access.text);
  return found == match->strings.end() ? nullptr : &found->second;
}

std::variant<target::Access, target::Error> TargetValues::describe(const AccessPath& path, Place place) {
  const Expression& root = *path.root;
  target::Access access{.want = path.want};
  for (const Expression* step : path.steps) {
    access.steps.push_back({step->kind == ExpressionKind::member ? step->text : ""});
  }
  if (root.kind == ExpressionKind::target_variable) {
    if (!context(place).scope)
      return target::Error{fmt::format("'{}' is not available at this probe point", root.text)};
    if (const auto group = group_named(root.text)) {
      access.root = *group;
    } else {
      access.root = target::Named{root.text.substr(1)};
    }
  } else if (root.kind == ExpressionKind::global_variable) {
    access.root = target::Named{root.operands[0].text, optional_text(root, 1), true};
  } else if (root.kind == ExpressionKind::cast) {
    access.root = target::Cast{{}, root.operands[1].text, optional_text(root, 2)};
  } else if (const target::Pointee pointee = pointee_of(root, place)) {
    access.root = target::Typed{{}, pointee};
  } else {
    return target::Error{"it is not known what this value points to; say so with @cast"};
  }
  return access;
}

target::Result TargetValues::check(const Expression& access, Place place) {
  if (site_string(access, place)) return {.type = ir::Type::string};
  const auto described = describe(path_of(access), place);
  if (const auto* error = std::get_if<target::Error>(&described)) return {*error};
  return target::check(context(place), std::get<target::Access>(described));
}

std::variant<std::int64_t, target::Error> TargetValues::constant(const Expression& constant, Place place) {
  const std::string& name = constant.operands[0].text;
  if (constant.kind == ExpressionKind::enum_value) {
    return target::constant(context(place), name, optional_text(constant, 1));
  }
  const target::Context kernel{inputs_.catalog};
  auto value = target::constant(kernel, name);
  if (std::holds_alternative<std::int64_t>(value) || program_.included_headers.empty()) return value;
  return target::constant(kernel, name, "kernel" + program_.included_headers);
}

std::variant<const debuginfo::CType*, target::Error> TargetValues::enumeration(const Expression& enum_name,
                                                                               Place place) {
  const debuginfo::CType* type = nullptr;
  const Expression* value = enum_name.operands.data();
  if (enum_name.operands.size() > 1) {
    const auto found =
        target::find_type(context(place), enum_name.operands[1].text, optional_text(enum_name, 2));
    if (const auto* error = std::get_if<target::Error>(&found)) return *error;
    type = std::get<target::Pointee>(found).type;
  } else {
    if (value->kind == ExpressionKind::entry) {
      value = value->operands.data();
      place.at_entry = true;
    }
    const target::Result result = is_access(*value) ? check(*value, place) : target::Result{};
    if (result.error) return *result.error;
    type = result.c_type;
  }
  if (type && type->stripped().kind == debuginfo::CType::Kind::enumeration) return &type->stripped();
  return target::Error{"@enumname needs a value of an enumeration, or the name of one"};
}

void TargetValues::settle_defined(Expression& expression, Place place) {
  if (expression.kind == ExpressionKind::defined) {
    expression = make_number(is_defined(std::move(expression.operands[0]), place), expression.location);
    return;
  }
  place.at_entry |= expression.kind == ExpressionKind::entry;
  for (Expression& operand : expression.operands) settle_defined(operand, place);
}

bool TargetValues::is_defined(Expression expression, Place place) {
  settle_defined(expression, place);
  fold_conditions(expression);
  return resolves(expression, place);
}

bool TargetValues::resolves(const Expression& expression, Place place) {
  const auto operands_resolve = [&](const Expression& parent) {
    return std::all_of(parent.operands.begin(), parent.operands.end(),
                       [&](const Expression& operand) { return resolves(operand, place); });
  };
  if (is_access(expression)) {
    const AccessPath path = path_of(expression);
    for (const Expression* step : path.steps) {
      if (step->kind == ExpressionKind::subscript && !resolves(step->operands[1], place)) return false;
    }
    return operands_resolve(*path.root) && !check(expression, place).error;
  }
  switch (expression.kind) {
    case ExpressionKind::entry:
      return site({place.procedure, true}) && resolves(expression.operands[0], {place.procedure, true});
    case ExpressionKind::constant:
    case ExpressionKind::enum_value: return constant(expression, place).index() == 0;
    case ExpressionKind::enum_name:
      return operands_resolve(expression) && enumeration(expression, place).index() == 0;
    case ExpressionKind::perf_counter:
      return counter_number(program_, expression.operands[0].text).has_value();
    case ExpressionKind::call:
      return (called_procedure(expression) || called_intrinsic(expression)) && operands_resolve(expression);
    default: return operands_resolve(expression);
  }
}

target::Pointee TargetValues::pointee_of(const Expression& expression, Place place) {
  if (is_access(expression)) {
    const target::Result result = check(expression, place);
    return result.error ? target::Pointee{} : result.pointee;
  }
  switch (expression.kind) {
    case ExpressionKind::variable: return pointee_of_variable(expression, place);
    case ExpressionKind::element: return pointee_of(expression.operands[0], place);
    case ExpressionKind::entry: return pointee_of(expression.operands[0], {place.procedure, true});
    case ExpressionKind::assign:
      return expression.op == Operator::none ? pointee_of(expression.operands[1], place) : target::Pointee{};
    case ExpressionKind::conditional: {
      Agreement agreement;
      agreement.add(pointee_of(expression.operands[1], place));
      agreement.add(pointee_of(expression.operands[2], place));
      return agreement.result();
    }
    default: break;
  }
  const std::optional<ProcedureId> callee = called_procedure(expression);
  return callee ? pointee_of_result(program_.procedures[*callee], place.at_entry) : target::Pointee{};
}

target::Pointee TargetValues::pointee_of_result(const Procedure& function, bool at_entry) {
  if (std::find(in_progress_.begin(), in_progress_.end(), &function) != in_progress_.end()) return {};
  in_progress_.push_back(&function);
  Agreement agreement;
  syntax::walk(function.body, [&](const Statement& statement) {
    const bool leaves =
        statement.kind == StatementKind::return_value || statement.kind == StatementKind::next;
    if (leaves && !statement.expressions.empty()) {
      agreement.add(pointee_of(statement.expressions[0], {function, at_entry}));
    }
  });
  in_progress_.pop_back();
  return agreement.result();
}

// Looks at every value that the variable is given, wherever that is.
target::Pointee TargetValues::pointee_of_variable(const Expression& variable, Place place) {
  const std::size_t index = index_of(variable);
  const void* key = &place.procedure;
  is_global(variable) ? key = &program_.globals[index] : key = &place.procedure.locals[index];
  if (const auto known = pointees_.find(key); known != pointees_.end()) return known->second;
  // In `p = p->next`, the right side has the type that was found for `p` so far.
  pointees_[key] = {};

  const bool is_parameter = !is_global(variable) && index < place.procedure.parameter_count;
  Agreement agreement;
  const auto search = [&](const Procedure& procedure) {
    const bool sees_variable = is_global(variable) || &procedure == &place.procedure;
    const auto is_variable = [&](const Expression* other) {
      return sees_variable && other && other->number == variable.number;
    };
    const auto add = [&](const Expression& value) {
      agreement.add(pointee_of(value, {procedure}));
      pointees_[key] = agreement.result();
    };
    syntax::walk(procedure.body, [&](const Expression& expression) {
      const std::optional<ProcedureId> callee = called_procedure(expression);
      if (is_parameter && callee && &program_.procedures[*callee] == &place.procedure) {
        add(expression.operands[index]);
      } else if (expression.kind == ExpressionKind::assign && expression.op == Operator::none &&
                 is_variable(variable_under(expression.operands[0]))) {
        add(expression.operands[1]);
      }
    });
    syntax::walk(procedure.body, [&](const Statement& statement) {
      if (statement.header && is_variable(variable_under(statement.header->value)))
        add(statement.header->array);
    });
  };
  if (is_global(variable) || is_parameter) {
    for (const Procedure& procedure : program_.procedures) {
      if (procedure.is_live) search(procedure);
    }
  } else {
    search(place.procedure);
  }
  // An answer of "none" may only mean that a variable that it depends on is still being looked into.
  const target::Pointee pointee = agreement.result();
  if (!pointee) pointees_.erase(key);
  return pointee;
}

void for_each_script_expression(Program& program, const Inputs& inputs,
                                const std::function<void(Expression&, Place, TargetValues&)>& visit) {
  for (Procedure& procedure : program.procedures) {
    if (!procedure.is_live || procedure.origin == Origin::tapset) continue;
    TargetValues values = procedure.probe ? TargetValues(program, inputs, *procedure.probe,
                                                         program.probes[*procedure.probe].matches[0])
                                          : TargetValues(program, inputs);
    syntax::walk(procedure.body, [&](Statement& statement) {
      syntax::for_each_expression(statement, [&](Expression& part) { visit(part, {procedure}, values); });
    });
  }
}

}  // namespace spile::semantics
