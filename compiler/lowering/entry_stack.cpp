// @entry. A handler at the function's entry pushes a frame, and the return probe's handler pops it:
//
//     NAME_depth[task] = d        NAME_0[task, d], NAME_1[task, d], ... = the values
//
// The key is the task's address, because all idle tasks have the thread id 0. In a program, longjmp() leaves
// calls that never return, so there the stack pointer is a key too, and only tail calls make a stack deeper.
#include <fmt/core.h>

#include <algorithm>

#include "compiler/debuginfo/catalog.hpp"
#include "compiler/lowering/procedure.hpp"
#include "compiler/semantics/passes/types.hpp"

namespace spile::lowering {

using ir::Op;
using ir::Type;

namespace {

// Two reads of one $variable need only one slot. Anything else may have effects.
bool can_share_slot(const Expression& left, const Expression& right) {
  if (&left == &right) return true;
  return left.operands[0].kind == syntax::ExpressionKind::target_variable && syntax::same_tree(left, right);
}

// The keys of the current call's stack. `popped` is how far the stack pointer has risen since the entry.
std::vector<Operand> stack_keys(ir::Builder& builder, const EntryStack& stack, std::int64_t popped) {
  std::vector keys{
      builder.value(Op::context, Type::integer, {}, 0, static_cast<std::int64_t>(ir::Context::task))};
  if (!stack.by_frame) return keys;
  const Operand top =
      builder.value(Op::read_register, Type::integer, {}, 0, static_cast<std::int64_t>(ir::Register::sp));
  keys.push_back(builder.binary(Op::subtract, top, Operand::integer(popped)));
  return keys;
}

}  // namespace

std::vector<const Expression*> distinct_entry_expressions(const Statement& body) {
  std::vector<const Expression*> found;
  syntax::walk(body, [&](const Expression& node) {
    if (node.kind != syntax::ExpressionKind::entry) return;
    const auto is_same = [&](const Expression* other) { return can_share_slot(node, *other); };
    if (std::none_of(found.begin(), found.end(), is_same)) found.push_back(&node);
  });
  return found;
}

// The depth grows first, so that returns stay paired even if an expression faults.
ir::Function ProcedureLowering::lower_entry_handler(EntryStack& stack) {
  function_.name += " at entry";
  std::vector<Operand> keys = stack_keys(builder_, stack, 0);
  stack.depths =
      unit_.own_global({.name = stack.name + "_depth", .keys = std::vector(keys.size(), Type::integer)});
  const Operand top = builder_.value(Op::insert, Type::integer, keys, stack.depths);
  const Operand depth = builder_.binary(Op::add, get(stack.depths, {top}), Operand::integer(1));
  builder_.effect(Op::set, {depth, top}, stack.depths);
  keys.push_back(depth);

  for (const Expression* entry : stack.expressions) {
    const Operand saved = value(entry->operands[0]);
    const Type type = builder_.type_of(saved);
    const std::string name =
        fmt::format("{}_{}{}", stack.name, semantics::type_name(type), stack.values.size());
    const ir::GlobalId slot =
        unit_.own_global({.name = name, .type = type, .keys = std::vector(keys.size(), Type::integer)});
    at(entry->location);
    builder_.effect(Op::set, {saved, builder_.value(Op::insert, Type::integer, keys, slot)}, slot);
    stack.values.push_back(slot);
  }
  builder_.leave();
  return std::move(function_);
}

// Skips a return whose entry came before the probes were attached, or faulted.
void ProcedureLowering::pop_entry_values(const EntryStack& stack) {
  const auto leave_unless = [&](Operand cursor) {
    when(builder_.binary(Op::equal, cursor, Operand::integer(0)), [&] { builder_.leave(); });
  };
  std::vector<Operand> keys =
      stack_keys(builder_, stack, unit_.inputs().catalog.kernel().arch().native.bytes_pushed_by_call);
  const Operand top = builder_.value(Op::find, Type::integer, keys, stack.depths);
  leave_unless(top);
  const Operand depth = get(stack.depths, {top});
  keys.push_back(depth);
  const Operand remaining = builder_.binary(Op::subtract, depth, Operand::integer(1));
  builder_.effect(Op::set, {remaining, top}, stack.depths);
  when(builder_.binary(Op::equal, remaining, Operand::integer(0)),
       [&] { builder_.effect(Op::erase, {top}, stack.depths); });

  for (std::size_t n = 0; n < stack.values.size(); ++n) {
    const Operand cursor = builder_.value(Op::find, Type::integer, keys, stack.values[n]);
    leave_unless(cursor);
    entry_values_.emplace_back(stack.expressions[n], get(stack.values[n], {cursor}));
    builder_.effect(Op::erase, {cursor}, stack.values[n]);
  }
}

Operand ProcedureLowering::entry_value(const Expression& node) {
  for (const auto& [expression, saved] : entry_values_) {
    if (can_share_slot(node, *expression)) return saved;
  }
  unit_.inputs().diagnostics.error("misplaced-entry", node.location,
                                   "@entry is only valid in the handler of a .return probe");
  return zero(semantics::gives_string(node, procedure_, unit_.script()) ? Type::string : Type::integer);
}

}  // namespace spile::lowering
