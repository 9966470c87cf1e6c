#include "compiler/semantics/sites/language_strings.hpp"

#include <utility>

#include "compiler/semantics/sites/target_values.hpp"

namespace spile::semantics {
namespace {

void mark_in(Expression& expression, Place place, TargetValues& values, bool is_whole) {
  place.at_entry |= expression.kind == ExpressionKind::entry;
  for (Expression& operand : expression.operands) {
    const bool is_base = is_access(expression) && expression.kind != ExpressionKind::cast &&
                         &operand == expression.operands.data();
    mark_in(operand, place, values, !is_base);
  }
  if (!is_whole || !is_access(expression) || access_type(expression) == ir::Type::string) return;
  if (values.check(expression, place).type != ir::Type::string) return;
  expression = wrap(ExpressionKind::pretty_print, std::move(expression));
}

}  // namespace

void mark_language_strings(Program& program, const Inputs& inputs) {
  for_each_script_expression(program, inputs, [](Expression& expression, Place place, TargetValues& values) {
    mark_in(expression, place, values, true);
  });
}

}  // namespace spile::semantics
