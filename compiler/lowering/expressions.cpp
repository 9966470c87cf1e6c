// Operands are evaluated from left to right, keys before the value that is stored under them. An operand
// that names a local stands for that local's value now, so it is copied if later code may assign to it.
#include <algorithm>
#include <stdexcept>

#include "compiler/lowering/procedure.hpp"
#include "compiler/regex/regex.hpp"
#include "compiler/semantics/passes/types.hpp"
#include "compiler/semantics/program/intrinsics.hpp"

namespace spile::lowering {

using ir::BlockId;
using ir::Op;
using ir::Type;
using syntax::ExpressionKind;
using syntax::Operator;

namespace {

bool assigns(const Expression& node) {
  return semantics::is_assignment(node) || std::any_of(node.operands.begin(), node.operands.end(), assigns);
}

bool is_logical(const Expression& node) {
  return node.op == Operator::logical_and || node.op == Operator::logical_or;
}

// `greater` and `greater_equal` need their operands swapped.
Op op_for(Operator op) {
  switch (op) {
    case Operator::add: return Op::add;
    case Operator::subtract: return Op::subtract;
    case Operator::multiply: return Op::multiply;
    case Operator::divide: return Op::divide;
    case Operator::remainder: return Op::remainder;
    case Operator::shift_left: return Op::shift_left;
    case Operator::shift_right: return Op::shift_right;
    case Operator::shift_right_unsigned: return Op::shift_right_unsigned;
    case Operator::bit_and: return Op::bit_and;
    case Operator::bit_or: return Op::bit_or;
    case Operator::bit_xor: return Op::bit_xor;
    case Operator::equal: return Op::equal;
    case Operator::not_equal: return Op::not_equal;
    case Operator::less:
    case Operator::greater: return Op::less;
    case Operator::less_equal:
    case Operator::greater_equal: return Op::less_equal;
    case Operator::concatenate: return Op::concatenate;
    default: throw std::logic_error("an operator has no IR operation");
  }
}

}  // namespace

ir::Statistic statistic_for(syntax::Extractor extractor) {
  switch (extractor) {
    case syntax::Extractor::sum: return ir::Statistic::sum;
    case syntax::Extractor::min: return ir::Statistic::min;
    case syntax::Extractor::max: return ir::Statistic::max;
    case syntax::Extractor::average: return ir::Statistic::average;
    case syntax::Extractor::variance: return ir::Statistic::variance;
    case syntax::Extractor::none:
    case syntax::Extractor::percentile:
    case syntax::Extractor::count: break;
  }
  return ir::Statistic::count;
}

Operand ProcedureLowering::value(const Expression& node) {
  switch (node.kind) {
    case ExpressionKind::absent:
    case ExpressionKind::wildcard: return {};
    case ExpressionKind::number: return Operand::integer(node.number);
    case ExpressionKind::string: return unit_.string(node.text);
    case ExpressionKind::variable: return load({node});
    case ExpressionKind::unary: return unary(node);
    case ExpressionKind::binary: return is_logical(node) ? truth(node) : binary(node);
    case ExpressionKind::conditional: return conditional(node);
    case ExpressionKind::assign:
    case ExpressionKind::sample:
    case ExpressionKind::pre_increment:
    case ExpressionKind::post_increment: return assignment(node, true);
    case ExpressionKind::element: return element(node);
    case ExpressionKind::membership: return membership(node);
    case ExpressionKind::call: return call(node);
    case ExpressionKind::print: return print(node);
    case ExpressionKind::extract: return extract(node);
    case ExpressionKind::entry: return entry_value(node);
    case ExpressionKind::embedded_code: return embedded_expression(node);
    case ExpressionKind::match: break;
    default: return target_value(node);
  }
  const Operand subject = value(node.operands[0]);
  try {
    const Operand found =
        builder_.value(Op::call, Type::integer, {subject}, unit_.pattern(node.operands[1].text));
    return node.op == Operator::matches ? found : builder_.binary(Op::equal, found, Operand::integer(0));
  } catch (const regex::PatternError& error) {
    unit_.inputs().diagnostics.error("bad-pattern", node.operands[1].location, error.what());
    return Operand::integer(0);
  }
}

void ProcedureLowering::discard(const Expression& node) {
  if (semantics::is_assignment(node)) {
    assignment(node, false);
  } else if (node.kind == ExpressionKind::conditional) {
    const BlockId blocks[] = {builder_.add_block(), builder_.add_block()};
    const BlockId after = builder_.add_block();
    branch(node.operands[0], blocks[0], blocks[1]);
    for (const int n : {0, 1}) {
      builder_.move_to(blocks[n]);
      discard(node.operands[n + 1]);
      builder_.jump(after);
    }
    builder_.move_to(after);
  } else {
    value(node);
  }
}

void ProcedureLowering::branch(const Expression& condition, BlockId if_true, BlockId if_false) {
  if (condition.op == Operator::logical_not) return branch(condition.operands[0], if_false, if_true);
  if (!is_logical(condition)) return builder_.branch(value(condition), if_true, if_false);
  const BlockId undecided = builder_.add_block();
  const bool is_and = condition.op == Operator::logical_and;
  branch(condition.operands[0], is_and ? undecided : if_true, is_and ? if_false : undecided);
  builder_.move_to(undecided);
  branch(condition.operands[1], if_true, if_false);
}

ProcedureLowering::Operands ProcedureLowering::values(std::span<const Expression> nodes,
                                                      const Expression* followed_by) {
  std::size_t endangered = followed_by && assigns(*followed_by) ? nodes.size() : 0;
  for (std::size_t n = endangered + 1; n < nodes.size(); ++n) {
    if (assigns(nodes[n])) endangered = n;
  }
  Operands operands;
  for (const Expression& node : nodes) {
    const Operand operand = value(node);
    operands.push_back(operand.is_local() && operands.size() < endangered ? copy(operand) : operand);
  }
  return operands;
}

Operand ProcedureLowering::copy(Operand operand) {
  return builder_.value(Op::copy, builder_.type_of(operand), {operand});
}

Operand ProcedureLowering::zero(Type type) {
  return type == Type::string ? unit_.string("") : Operand::integer(0);
}

Operand ProcedureLowering::unary(const Expression& node) {
  const Operand operand = value(node.operands[0]);
  switch (node.op) {
    case Operator::negate: return builder_.binary(Op::subtract, Operand::integer(0), operand);
    case Operator::logical_not: return builder_.binary(Op::equal, operand, Operand::integer(0));
    case Operator::bit_not: return builder_.binary(Op::bit_xor, operand, Operand::integer(-1));
    default: return operand;
  }
}

Operand ProcedureLowering::binary(const Expression& node) {
  const Expression& left = node.operands[0];
  const Expression& right = node.operands[1];
  // SystemTap compares strings by a C call, whose arguments its compiler evaluates from the right.
  if (node.op != Operator::concatenate && semantics::gives_string(left, procedure_, unit_.script())) {
    const Operand second = values({&right, 1}, &left)[0];
    return arithmetic(node, value(left), second);
  }
  const Operands operands = values(node.operands);
  return arithmetic(node, operands[0], operands[1]);
}

Operand ProcedureLowering::arithmetic(const Expression& node, Operand left, Operand right) {
  const Op op = op_for(node.op);
  if (op == Op::divide || op == Op::remainder) at(node.location);
  if (node.op == Operator::greater || node.op == Operator::greater_equal) std::swap(left, right);
  return builder_.value(op, op == Op::concatenate ? Type::string : Type::integer, {left, right});
}

Operand ProcedureLowering::truth(const Expression& node) {
  const Operand result = copy(Operand::integer(0));
  const BlockId holds = builder_.add_block(), after = builder_.add_block();
  branch(node, holds, after);
  builder_.move_to(holds);
  builder_.assign(result.value, Operand::integer(1));
  continue_at(after);
  return result;
}

Operand ProcedureLowering::conditional(const Expression& node) {
  const BlockId if_true = builder_.add_block(), if_false = builder_.add_block(), after = builder_.add_block();
  branch(node.operands[0], if_true, if_false);
  builder_.move_to(if_true);
  const Operand result = copy(value(node.operands[1]));
  builder_.jump(after);
  builder_.move_to(if_false);
  builder_.assign(result.value, value(node.operands[2]));
  continue_at(after);
  return result;
}

Operand ProcedureLowering::assignment(const Expression& node, bool is_used) {
  const Expression& left = node.operands[0];
  if (semantics::is_access(left)) return assign_to_target(node);
  const Expression* right = node.operands.size() > 1 ? &node.operands[1] : nullptr;
  Target target{*semantics::variable_under(left)};
  if (left.kind == ExpressionKind::element) target.keys = values(std::span(left.operands).subspan(1), right);
  const Operand operand = right ? value(*right) : Operand::integer(1);

  if (node.kind == ExpressionKind::sample) {
    Operands arguments = insert(target);
    arguments.insert(arguments.begin(), operand);
    builder_.effect(Op::sample, std::move(arguments), global(target.variable));
    count_for_percentiles(target, operand);
    return operand;
  }
  if (node.op == Operator::none) {
    store(target, operand);
    return operand;
  }
  const bool is_sum = node.op == Operator::add || node.op == Operator::subtract;
  if (is_used || !is_sum || !semantics::is_global(target.variable)) return update(node, target, operand);

  const Operand amount =
      node.op == Operator::add ? operand : builder_.binary(Op::subtract, Operand::integer(0), operand);
  Operands arguments = insert(target);
  arguments.insert(arguments.begin(), amount);
  builder_.effect(Op::accumulate, std::move(arguments), global(target.variable));
  return {};
}

// The element is added only after the arithmetic, which may fault.
Operand ProcedureLowering::update(const Expression& node, const Target& target, Operand operand) {
  const bool gives_old = node.kind == ExpressionKind::post_increment;
  const Operand before = gives_old ? copy(load(target)) : load(target);
  const Operand after = arithmetic(node, before, operand);
  store(target, after);
  return gives_old ? before : after;
}

Operand ProcedureLowering::element(const Expression& node) {
  const Expression& array = node.operands[0];
  if (array.kind == ExpressionKind::variable)
    return load({array, values(std::span(node.operands).subspan(1))});

  const Operand index = values({&node.operands[1], 1}, &array)[0];
  const Aggregate source = aggregate(array.operands[0]);
  require_samples(source, node.location);
  const std::int64_t last = unit_.program().globals[source.global].histogram.bucket_count() - 1;
  fault_if(builder_.binary(Op::less_unsigned, Operand::integer(last), index), "histogram index out of range");
  return builder_.binary(Op::bucket, histogram(source), index);
}

Operand ProcedureLowering::membership(const Expression& node) {
  const ir::GlobalId array = global(node.operands[0]);
  const Operands keys = values(std::span(node.operands).subspan(1));
  if (std::find(keys.begin(), keys.end(), Operand{}) == keys.end()) {
    const Operand cursor = builder_.value(Op::find, Type::integer, keys, array);
    return builder_.binary(Op::not_equal, cursor, Operand::integer(0));
  }
  const Operand found = copy(Operand::integer(0));
  const BlockId after = builder_.add_block();
  scan(array, keys, [&](Operand /*cursor*/) {
    builder_.assign(found.value, Operand::integer(1));
    builder_.jump(after);
  });
  continue_at(after);
  return found;
}

Operand ProcedureLowering::call(const Expression& node) {
  const std::optional<ProcedureId> callee = semantics::called_procedure(node);
  if (!callee) return intrinsic(node);
  Operands arguments = values(node.operands);
  at(node.location);
  return call(*callee, std::move(arguments));
}

Operand ProcedureLowering::call(ProcedureId procedure, Operands arguments) {
  const Type type = unit_.script().procedures[procedure].result;
  const ir::FunctionId function = function_for(procedure);
  // A fault within the tapset is shown where the script called it.
  const bool takes_blame = unit_.script().procedures[procedure].origin == semantics::Origin::tapset;
  Operand result = Operand::integer(0);
  if (type == Type::nothing) {
    builder_.effect(Op::call, std::move(arguments), function, takes_blame);
  } else {
    result = builder_.value(Op::call, type, std::move(arguments), function, takes_blame);
  }
  if (unit_.may_abort(procedure)) when(get(unit_.abort_flag(), {}), [&] { builder_.leave(); });
  return result;
}

ir::FunctionId ProcedureLowering::function_for(ProcedureId procedure) {
  if (!unit_.script().procedures[procedure].depends_on_site) return unit_.shared_function(procedure);
  if (const auto known = site_.functions.find(procedure); known != site_.functions.end())
    return known->second;
  const auto lower = [&] { return ProcedureLowering(unit_, site_, procedure).lower_function(); };
  if (!unit_.is_recursive(procedure)) return site_.functions[procedure] = unit_.add_function(lower());
  const ir::FunctionId id = site_.functions[procedure] = unit_.reserve_function();
  ir::Function function = lower();
  unit_.program().functions[id] = std::move(function);
  return id;
}

Operand ProcedureLowering::intrinsic(const Expression& node) {
  using Form = semantics::Intrinsic::Form;
  const semantics::Intrinsic& intrinsic = *semantics::called_intrinsic(node);
  Operands arguments = values(node.operands);
  at(node.location);
  switch (intrinsic.form) {
    case Form::string_limit: return Operand::integer(unit_.program().limits.max_string_length);
    case Form::script_name: return unit_.string(unit_.inputs().options.script_name);
    case Form::literal_detail:
      return builder_.value(intrinsic.op, intrinsic.result, {}, 0, arguments[0].value);
    case Form::kernel_symbol:
      return builder_.value(Op::address, Type::integer, {},
                            unit_.tables().address({"kernel", node.operands[0].text, 0}));
    case Form::message:
      builder_.effect(Op::print, std::move(arguments), unit_.tables().format({{.conversion = 's'}}),
                      intrinsic.detail);
      break;
    case Form::abort:
      builder_.effect(Op::exit, {});
      builder_.effect(Op::set, {Operand::integer(1)}, unit_.abort_flag());
      builder_.leave();
      break;
    case Form::plain:
      if (intrinsic.result != Type::nothing) {
        return builder_.value(intrinsic.op, intrinsic.result, std::move(arguments), intrinsic.subject,
                              intrinsic.detail);
      }
      builder_.effect(intrinsic.op, std::move(arguments), intrinsic.subject, intrinsic.detail);
  }
  return Operand::integer(0);
}

ProcedureLowering::Aggregate ProcedureLowering::aggregate(const Expression& node) {
  Aggregate source{global(*semantics::variable_under(node))};
  if (node.kind == ExpressionKind::element) {
    source.keys = values(std::span(node.operands).subspan(1));
    source.cursor = {builder_.value(Op::find, Type::integer, source.keys, source.global)};
  }
  return source;
}

Operand ProcedureLowering::statistic(const Aggregate& aggregate, ir::Statistic which) {
  return builder_.value(Op::extract, Type::integer, aggregate.cursor, aggregate.global,
                        static_cast<std::int64_t>(which));
}

void ProcedureLowering::require_samples(const Aggregate& aggregate, Location location) {
  at(location);
  const Operand count = statistic(aggregate, ir::Statistic::count);
  fault_if(builder_.binary(Op::equal, count, Operand::integer(0)), "empty aggregate");
}

Operand ProcedureLowering::extract(const Expression& node) {
  if (node.extractor == syntax::Extractor::percentile) return percentile(node);
  const Aggregate source = aggregate(node.operands[0]);
  const ir::Statistic which = statistic_for(node.extractor);
  if (which != ir::Statistic::count && which != ir::Statistic::sum) require_samples(source, node.location);
  const Operand figure = statistic(source, which);
  if (which == ir::Statistic::variance)
    fault_if(builder_.binary(Op::equal, figure, Operand::integer(INT64_MAX)),
             "the variance does not fit in 64 bits");
  return figure;
}

Operand ProcedureLowering::histogram(const Aggregate& aggregate) {
  return builder_.value(Op::histogram, Type::integer, aggregate.cursor, aggregate.global);
}

ir::LocalId ProcedureLowering::local(std::size_t index) {
  const semantics::Local& declared = procedure_.locals[index];
  if (locals_[index] == ir::none) {
    locals_[index] =
        builder_.add_local(declared.type == Type::string ? Type::string : Type::integer, declared.name);
  }
  return locals_[index];
}

ir::GlobalId ProcedureLowering::global(const Expression& variable) {
  return unit_.global(semantics::index_of(variable));
}

Operand ProcedureLowering::get(ir::GlobalId global, Operands cursor) {
  return builder_.value(Op::get, unit_.program().globals[global].type, std::move(cursor), global);
}

// Gives the cursor of an element, and nothing for a scalar.
ProcedureLowering::Operands ProcedureLowering::insert(const Target& target) {
  if (target.keys.empty()) return {};
  at(target.variable.location);
  return {builder_.value(Op::insert, Type::integer, target.keys, global(target.variable))};
}

Operand ProcedureLowering::load(const Target& target) {
  if (!semantics::is_global(target.variable))
    return Operand::local(local(semantics::index_of(target.variable)));
  const ir::GlobalId id = global(target.variable);
  if (target.keys.empty()) return get(id, {});
  return get(id, {builder_.value(Op::find, Type::integer, target.keys, id)});
}

void ProcedureLowering::store(const Target& target, Operand value) {
  if (!semantics::is_global(target.variable)) {
    return builder_.assign(local(semantics::index_of(target.variable)), value);
  }
  Operands arguments = insert(target);
  arguments.insert(arguments.begin(), value);
  builder_.effect(Op::set, std::move(arguments), global(target.variable));
}

}  // namespace spile::lowering
