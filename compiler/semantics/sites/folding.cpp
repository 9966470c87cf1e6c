#include "compiler/semantics/sites/folding.hpp"

#include <algorithm>

namespace spile::semantics {
namespace {

using Value = std::optional<std::int64_t>;

Value literal(const Expression& expression) {
  return expression.kind == ExpressionKind::number ? Value(expression.number) : std::nullopt;
}

Value unary_value(Operator op, std::int64_t value) {
  switch (op) {
    case Operator::plus: return value;
    case Operator::negate: return -static_cast<std::uint64_t>(value);
    case Operator::logical_not: return value == 0;
    case Operator::bit_not: return ~value;
    default: return std::nullopt;
  }
}

Value binary_value(Operator op, std::int64_t left, std::int64_t right) {
  const auto bits = static_cast<std::uint64_t>(left);
  switch (op) {
    case Operator::add: return bits + right;
    case Operator::subtract: return bits - right;
    case Operator::multiply: return bits * right;
    case Operator::bit_and: return left & right;
    case Operator::bit_or: return left | right;
    case Operator::bit_xor: return left ^ right;
    case Operator::equal: return left == right;
    case Operator::not_equal: return left != right;
    case Operator::less: return left < right;
    case Operator::less_equal: return left <= right;
    case Operator::greater: return left > right;
    case Operator::greater_equal: return left >= right;
    case Operator::logical_and: return left != 0 && right != 0;
    case Operator::logical_or: return left != 0 || right != 0;
    default: return std::nullopt;
  }
}

bool only_reads(const Expression& expression) {
  bool acts = false;
  syntax::walk(expression, [&](const Expression& part) {
    acts |= is_assignment(part) || part.kind == ExpressionKind::call || part.kind == ExpressionKind::print ||
            part.kind == ExpressionKind::match || part.kind == ExpressionKind::embedded_code;
  });
  return !acts;
}

Value binary_value(const Expression& binary) {
  const Expression& left = binary.operands[0];
  const Expression& right = binary.operands[1];
  if (literal(left) && literal(right)) return binary_value(binary.op, left.number, right.number);
  if (left.kind == ExpressionKind::string && right.kind == ExpressionKind::string) {
    if (binary.op == Operator::equal) return left.text == right.text;
    if (binary.op == Operator::not_equal) return left.text != right.text;
  }
  if (binary.op != Operator::logical_and && binary.op != Operator::logical_or) return std::nullopt;
  const bool decisive = binary.op == Operator::logical_or;
  if (literal(left) && (left.number != 0) == decisive) return decisive;
  if (literal(right) && (right.number != 0) == decisive && only_reads(left)) return decisive;
  return std::nullopt;
}

bool always_jumps(const Statement& statement) {
  switch (statement.kind) {
    case StatementKind::block: return !statement.children.empty() && always_jumps(statement.children.back());
    case StatementKind::return_value:
    case StatementKind::next:
    case StatementKind::break_loop:
    case StatementKind::continue_loop: return true;
    default: return false;
  }
}

}  // namespace

void fold_conditions(Expression& expression) {
  std::vector<Expression>& operands = expression.operands;
  for (Expression& operand : operands) fold_conditions(operand);
  Value value;
  if (expression.kind == ExpressionKind::conditional && literal(operands[0])) {
    return replace_by_part(expression, operands[operands[0].number != 0 ? 1 : 2]);
  }
  if (expression.kind == ExpressionKind::binary && expression.op == Operator::concatenate &&
      operands[0].kind == ExpressionKind::string && operands[1].kind == ExpressionKind::string) {
    operands[0].text += operands[1].text;
    return replace_by_part(expression, operands[0]);
  }
  if (expression.kind == ExpressionKind::unary && literal(operands[0])) {
    value = unary_value(expression.op, operands[0].number);
  }
  if (expression.kind == ExpressionKind::binary) value = binary_value(expression);
  if (expression.kind == ExpressionKind::entry) value = literal(operands[0]);
  if (value) expression = make_number(*value, expression.location);
}

void fold_conditions(Statement& statement) {
  syntax::for_each_child(statement, [](auto& child) { fold_conditions(child); });
  std::vector<Statement>& children = statement.children;
  if (statement.kind == StatementKind::if_else && literal(statement.expressions[0])) {
    children.resize(2);
    replace_by_part(statement, children[statement.expressions[0].number != 0 ? 0 : 1]);
  } else if (statement.kind == StatementKind::loop && literal(statement.expressions[1]) == 0) {
    Expression& start = statement.expressions[0];
    statement = start.present() ? make_statement(std::move(start)) : make_block(statement.location);
  } else if (statement.kind == StatementKind::block) {
    const auto jump = std::find_if(children.begin(), children.end(), always_jumps);
    if (jump != children.end()) children.erase(jump + 1, children.end());
  }
}

}  // namespace spile::semantics
