// Embedded C, and writes to the probed program: what only a kernel module can run.
#include <fmt/core.h>

#include <algorithm>

#include "compiler/lowering/procedure.hpp"
#include "compiler/semantics/effects/embedded_code.hpp"
#include "compiler/syntax/c_words.hpp"

namespace spile::lowering {

using ir::Op;
using ir::Type;
using Kind = ir::EmbeddedCode::Kind;

Operand ProcedureLowering::run_embedded(const Expression& node, ir::EmbeddedCode code, Operands arguments) {
  at(node.location);
  for (const Expression& variable : node.operands) {
    if (semantics::is_global(variable))
      builder_.effect(Op::expose, {}, global(variable), semantics::writes_global(node, variable.text));
  }
  code.position = unit_.position(node.location);
  const Type type = code.result == Type::string ? Type::string : Type::integer;
  std::vector<ir::EmbeddedCode>& all = unit_.program().embedded;
  const std::size_t index = std::find(all.begin(), all.end(), code) - all.begin();
  if (index == all.size()) all.push_back(std::move(code));
  return builder_.value(Op::embedded, type, std::move(arguments), index,
                        unit_.tables().format({{.conversion = 's'}}));
}

Operand ProcedureLowering::embedded_expression(const Expression& node) {
  ir::EmbeddedCode code{.kind = Kind::expression,
                        .text = node.text,
                        .result = syntax::has_annotation(node.text, "string") ? Type::string : Type::integer};
  Operands arguments;
  for (const Expression& variable : node.operands) {
    if (semantics::is_global(variable)) continue;
    arguments.push_back(load({variable}));
    code.parameters.push_back({builder_.type_of(arguments.back()), variable.text});
  }
  return run_embedded(node, std::move(code), std::move(arguments));
}

// After STAP_NEXT it goes on to the statement that follows, which is a `next`.
void ProcedureLowering::embedded_body(const Expression& node) {
  ir::EmbeddedCode code{.kind = Kind::function_body, .text = node.text, .result = procedure_.result};
  Operands arguments;
  for (std::size_t n = 0; n < procedure_.parameter_count; ++n) {
    arguments.push_back(Operand::local(local(n)));
    code.parameters.push_back(function_.locals[local(n)]);
  }
  const bool is_stable =
      arguments.empty() && code.result != Type::nothing && syntax::has_annotation(node.text, "stable");
  ir::GlobalId known = ir::none, kept = ir::none;
  if (is_stable) {
    known = unit_.own_global({.name = fmt::format("__hit_known_{}", id_), .per_hit = true});
    kept =
        unit_.own_global({.name = fmt::format("__hit_kept_{}", id_), .type = code.result, .per_hit = true});
    when(get(known, {}), [&] { builder_.leave(get(kept, {})); });
  }
  const Operand result = run_embedded(node, std::move(code), std::move(arguments));
  const auto leave = [&] {
    if (is_stable) {
      builder_.effect(Op::set, {Operand::integer(1)}, known);
      builder_.effect(Op::set, {result}, kept);
    }
    builder_.leave(procedure_.result == Type::nothing ? Operand{} : result);
  };
  if (node.text.find("STAP_NEXT") == std::string::npos) return leave();
  const ir::EmbeddedCode has_finished{
      .kind = Kind::expression, .text = "SPILE_HAS_FINISHED", .result = Type::integer};
  when(run_embedded(node, has_finished, {}), leave);
}

Operand ProcedureLowering::assign_to_target(const Expression& node) {
  const Expression& target = node.operands[0];
  const Operand operand = copy(node.operands.size() > 1 ? value(node.operands[1]) : Operand::integer(1));
  if (builder_.type_of(operand) != Type::integer || node.kind == syntax::ExpressionKind::sample) {
    unit_.inputs().diagnostics.error("not-assignable", node.location,
                                     "only a number can be written to the probed program");
    return operand;
  }
  const Operand before = node.op == syntax::Operator::none ? operand : copy(access(target));
  const Operand after = node.op == syntax::Operator::none ? operand : arithmetic(node, before, operand);
  access(target, after);
  return node.kind == syntax::ExpressionKind::post_increment ? before : after;
}

}  // namespace spile::lowering
