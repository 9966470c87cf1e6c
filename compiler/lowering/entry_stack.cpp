// @entry. A handler at the function's entry pushes a frame, and the return probe's handler pops it:
//
//     NAME_depth[task] = d        NAME_0[task, d], NAME_1[task, d], ... = the values
//
// The key is the task's address, because all idle tasks have the thread id 0. In a program, exceptions and
// longjmp() leave calls that never return. So there the frame and the function are keys too, and a new call
// replaces an abandoned one.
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

// The keys of the current call's stack, which are the same at its entry and at each of its exits.
std::vector<Operand> stack_keys(ir::Builder& builder, const EntryStack& stack, Unit& unit) {
  const auto read = [&](Op op, auto which) {
    return builder.value(op, Type::integer, {}, 0, static_cast<std::int64_t>(which));
  };
  const auto load = [&](Operand address, std::int64_t size) {
    return builder.value(Op::load, Type::integer, {address}, static_cast<std::uint32_t>(ir::Space::user),
                         size);
  };
  const Operand task = read(Op::context, ir::Context::task);
  if (stack.in_program == nullptr || !stack.in_program->by_frame) return {task};

  const Arch& arch = unit.inputs().catalog.kernel().arch();
  // The kernel's return probe runs after the return address is popped.
  const Operand has_returned = read(Op::site_number, has_returned_column);
  const Operand popped =
      builder.binary(Op::multiply, has_returned, Operand::integer(arch.native.bytes_pushed_by_call));
  const Operand top = builder.binary(Op::subtract, read(Op::read_register, ir::Register::sp), popped);
  std::vector keys{task, top, read(Op::site_number, function_column)};
  if (stack.in_program->by_goroutine) {
    // Go's struct g starts with the low and the high end of its stack. Frames keep their distance from the
    // latter.
    constexpr std::int64_t word = sizeof(std::uint64_t);
    const Operand goroutine = read(Op::read_register, arch.programs.goroutine);
    const Operand process = builder.binary(Op::shift_right_unsigned, read(Op::context, ir::Context::pid_tgid),
                                           Operand::integer(32));
    keys[0] = goroutine;
    keys[1] = builder.binary(Op::subtract,
                             load(builder.binary(Op::add, goroutine, Operand::integer(word)), word), top);
    keys.push_back(process);
  }
  if (stack.in_program->follows_tail_calls()) {
    // A later call of the tail callee itself may have the frame of an abandoned call, but not its return
    // address. The low half of that is enough, and is there in 32-bit programs too.
    const auto low_half = [&](ir::Register which) {
      return builder.binary(Op::bit_and, read(Op::read_register, which), Operand::integer(UINT32_MAX));
    };
    const Operand pending =
        arch.programs.link ? low_half(*arch.programs.link) : load(top, sizeof(std::uint32_t));
    keys.push_back(
        builder.value(Op::select, Type::integer, {has_returned, low_half(ir::Register::pc), pending}));
  }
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
  std::vector<Operand> keys = stack_keys(builder_, stack, unit_);
  stack.depths =
      unit_.own_global({.name = stack.name + "_depth", .keys = std::vector(keys.size(), Type::integer)});
  const Operand top = builder_.value(Op::insert, Type::integer, keys, stack.depths);
  const bool nests = stack.in_program == nullptr || stack.in_program->nests;
  const Operand depth =
      nests ? builder_.binary(Op::add, get(stack.depths, {top}), Operand::integer(1)) : Operand::integer(1);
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
  std::vector<Operand> keys = stack_keys(builder_, stack, unit_);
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
