#include <algorithm>
#include <utility>

#include "compiler/lowering/procedure.hpp"

namespace spile::lowering {

using ir::BlockId;
using ir::Op;
using ir::Type;
using semantics::Origin;
using syntax::ExpressionKind;
using syntax::StatementKind;

ProcedureLowering::ProcedureLowering(Unit& unit, SiteState& site, ProcedureId procedure)
    : unit_(unit),
      site_(site),
      id_(procedure),
      procedure_(unit.script().procedures[procedure]),
      function_{procedure_.name, procedure_.result},
      builder_(unit.tables(), function_),
      locals_(procedure_.locals.size(), ir::none) {
  at(procedure_.location);
}

ir::Function ProcedureLowering::lower_function() {
  function_.parameter_count = procedure_.parameter_count;
  for (std::size_t n = 0; n < procedure_.parameter_count; ++n) local(n);
  const bool is_recursive = unit_.is_recursive(id_);
  function_.counts_nesting =
      is_recursive || (unit_.inputs().options.max_nesting_given && procedure_.origin != Origin::tapset);
  if (is_recursive) charge(procedure_.location);
  statement(procedure_.body);
  builder_.leave();
  return std::move(function_);
}

ir::Function ProcedureLowering::lower_handler(const EntryStack* stack) {
  if (stack) pop_entry_values(*stack);
  statement(procedure_.body);
  builder_.leave();
  return std::move(function_);
}

// A fault in one of the tapset's aliases is shown at the user's probe point. That also lets the many
// aliases behind a wildcard lower to equal code.
void ProcedureLowering::at(Location location) {
  const bool is_hidden = !procedure_.is_function && unit_.script().origins.of(location) == Origin::tapset;
  builder_.position = unit_.position(is_hidden || !location.known() ? procedure_.location : location);
}

void ProcedureLowering::continue_at(BlockId block) {
  builder_.jump(block);
  builder_.move_to(block);
}

void ProcedureLowering::when(Operand condition, const Action& then) {
  const BlockId taken = builder_.add_block(), after = builder_.add_block();
  builder_.branch(condition, taken, after);
  builder_.move_to(taken);
  then();
  continue_at(after);
}

void ProcedureLowering::fault_if(Operand condition, const char* message) {
  when(condition, [&] { builder_.effect(Op::raise, {unit_.string(message)}); });
}

void ProcedureLowering::charge(Location location) {
  if (unit_.script().origins.of(location) == Origin::tapset) return;
  at(location);
  builder_.effect(Op::tick, {}, 0, 1);
}

void ProcedureLowering::statement(const Statement& code) {
  // SystemTap counts every statement. Only code that repeats can run away, so only that is charged.
  if (unit_.inputs().options.max_action_given && code.kind != StatementKind::block &&
      code.kind != StatementKind::try_catch && (!loops_.empty() || unit_.is_recursive(id_))) {
    charge(code.location);
  }
  switch (code.kind) {
    case StatementKind::block:
      for (const Statement& child : code.children) statement(child);
      break;
    case StatementKind::expression: return discard(code.expressions[0]);
    case StatementKind::if_else: return if_else(code);
    case StatementKind::loop: return loop(code);
    case StatementKind::foreach:
      return code.header->array.kind == ExpressionKind::histogram ? foreach_bucket(code)
                                                                  : foreach_element(code);
    case StatementKind::try_catch: return try_catch(code);
    case StatementKind::return_value:
      return builder_.leave(code.expressions.empty() ? Operand{} : value(code.expressions[0]));
    case StatementKind::delete_value: return erase(code.expressions[0]);
    case StatementKind::next: return next(code);
    case StatementKind::break_loop: return builder_.jump(loops_.back().after);
    case StatementKind::continue_loop: return builder_.jump(loops_.back().next_turn);
    case StatementKind::embedded_code: return embedded_body(code.expressions[0]);
  }
}

void ProcedureLowering::if_else(const Statement& code) {
  const BlockId then = builder_.add_block(), after = builder_.add_block();
  const BlockId otherwise = code.children.size() > 1 ? builder_.add_block() : after;
  branch(code.expressions[0], then, otherwise);
  builder_.move_to(then);
  statement(code.children[0]);
  if (otherwise != after) {
    builder_.jump(after);
    builder_.move_to(otherwise);
    statement(code.children[1]);
  }
  continue_at(after);
}

void ProcedureLowering::loop_body(const Statement& code, Loop loop) {
  loops_.push_back(loop);
  statement(code.children[0]);
  loops_.pop_back();
  continue_at(loop.next_turn);
}

void ProcedureLowering::loop(const Statement& code) {
  const Expression& condition = code.expressions[1];
  const Expression& step = code.expressions[2];
  const BlockId test = builder_.add_block(), body = builder_.add_block();
  const Loop blocks{builder_.add_block(), builder_.add_block()};
  discard(code.expressions[0]);
  continue_at(test);
  condition.present() ? branch(condition, body, blocks.after) : builder_.jump(body);
  builder_.move_to(body);
  charge(code.location);
  loop_body(code, blocks);
  if (step.present() && unit_.inputs().options.max_action_given) charge(code.location);
  discard(step);
  builder_.jump(test);
  builder_.move_to(blocks.after);
}

// Uses up one turn of a `limit`, if there is one.
void ProcedureLowering::stop_at_limit(Operand remaining, BlockId after) {
  if (!remaining.is_local()) return;
  const BlockId allowed = builder_.add_block();
  builder_.branch(builder_.binary(Op::less, Operand::integer(0), remaining), allowed, after);
  builder_.move_to(allowed);
  builder_.assign(remaining.value, builder_.binary(Op::subtract, remaining, Operand::integer(1)));
}

// The pattern has an absent operand for each `*`.
void ProcedureLowering::require_match(ir::GlobalId array, Operand cursor, const Operands& pattern,
                                      BlockId otherwise) {
  for (std::size_t n = 0; n < pattern.size(); ++n) {
    if (pattern[n] == Operand{}) continue;
    const Operand key = builder_.value(Op::key, builder_.type_of(pattern[n]), {cursor}, array, n);
    const BlockId same = builder_.add_block();
    builder_.branch(builder_.binary(Op::equal, key, pattern[n]), same, otherwise);
    builder_.move_to(same);
  }
}

// `on_match` may erase the element.
void ProcedureLowering::scan(ir::GlobalId array, const Operands& pattern,
                             const std::function<void(Operand)>& on_match) {
  const BlockId test = builder_.add_block(), body = builder_.add_block(), after = builder_.add_block();
  const Operand following = builder_.value(Op::first, Type::integer, {}, array);
  continue_at(test);
  builder_.branch(following, body, after);
  builder_.move_to(body);
  const Operand cursor = copy(following);
  builder_.assign(following.value, builder_.value(Op::next, Type::integer, {cursor}, array));
  require_match(array, cursor, pattern, test);
  on_match(cursor);
  builder_.jump(test);
  builder_.move_to(after);
}

void ProcedureLowering::foreach_element(const Statement& code) {
  const syntax::ForeachHeader& header = *code.header;
  const ir::GlobalId array = global(header.array);
  const Operand remaining = header.limit.present() ? copy(value(header.limit)) : Operand{};
  Operands slice;
  for (const Expression& key : header.slice) {
    slice.push_back(key.kind == ExpressionKind::wildcard ? Operand{} : copy(value(key)));
  }
  if (header.sort_direction != 0) {
    const auto statistic = static_cast<std::int64_t>(statistic_for(header.sort_extractor));
    builder_.effect(Op::sort, {Operand::integer(header.sort_direction < 0), Operand::integer(statistic)},
                    array, header.sort_key);
  }

  const BlockId test = builder_.add_block(), body = builder_.add_block();
  const Loop blocks{builder_.add_block(), builder_.add_block()};
  const Operand cursor = builder_.value(Op::first, Type::integer, {}, array);
  continue_at(test);
  builder_.branch(cursor, body, blocks.after);
  builder_.move_to(body);
  // As in SystemTap, an element outside the slice also uses up the limit and sets the keys.
  stop_at_limit(remaining, blocks.after);
  if (unit_.inputs().options.max_action_given) charge(code.location);
  for (std::size_t n = 0; n < header.keys.size(); ++n) {
    const Type type = unit_.program().globals[array].keys[n];
    store({header.keys[n]}, builder_.value(Op::key, type, {cursor}, array, n));
  }
  require_match(array, cursor, slice, blocks.next_turn);
  if (header.value.present()) store({header.value}, get(array, {cursor}));
  loop_body(code, blocks);
  builder_.assign(cursor.value, builder_.value(Op::next, Type::integer, {cursor}, array));
  builder_.jump(test);
  builder_.move_to(blocks.after);
}

void ProcedureLowering::foreach_bucket(const Statement& code) {
  const syntax::ForeachHeader& header = *code.header;
  const Aggregate source = aggregate(header.array.operands[0]);
  if (!source.cursor.empty()) require_samples(source, header.array.location);
  const Operand remaining = header.limit.present() ? copy(value(header.limit)) : Operand{};
  const Operand count = Operand::integer(unit_.program().globals[source.global].histogram.bucket_count());
  const Operand handle = header.value.present() ? histogram(source) : Operand{};

  const BlockId test = builder_.add_block(), body = builder_.add_block();
  const Loop blocks{builder_.add_block(), builder_.add_block()};
  const Operand index = copy(Operand::integer(0));
  continue_at(test);
  builder_.branch(builder_.binary(Op::less, index, count), body, blocks.after);
  builder_.move_to(body);
  stop_at_limit(remaining, blocks.after);
  store({header.keys[0]}, index);
  if (header.value.present()) store({header.value}, builder_.binary(Op::bucket, handle, index));
  loop_body(code, blocks);
  builder_.assign(index.value, builder_.binary(Op::add, index, Operand::integer(1)));
  builder_.jump(test);
  builder_.move_to(blocks.after);
}

void ProcedureLowering::try_catch(const Statement& code) {
  const BlockId handler = builder_.add_block(), after = builder_.add_block();
  const BlockId outer = std::exchange(builder_.on_fault, handler);
  continue_at(builder_.add_block());
  statement(code.children[0]);
  builder_.jump(after);
  builder_.on_fault = outer;

  builder_.move_to(handler);
  if (!code.expressions.empty())
    store({code.expressions[0]}, builder_.value(Op::fault_message, Type::string, {}));
  statement(code.children[1]);
  continue_at(after);
}

// The function is over by then, so its own `try` does not catch what follows.
void ProcedureLowering::next(const Statement& code) {
  if (!procedure_.is_function) return builder_.leave();
  const BlockId enclosing = std::exchange(builder_.on_fault, ir::none);
  continue_at(builder_.add_block());
  Operand result;
  if (code.expressions.empty()) {
    at(code.location);
    builder_.effect(Op::raise, {unit_.string("all functions exhausted")});
  } else {
    result = call(code.expressions[0]);
  }
  builder_.leave(procedure_.result == Type::nothing ? Operand{} : result);
  builder_.on_fault = enclosing;
}

void ProcedureLowering::erase(const Expression& target) {
  if (target.kind == ExpressionKind::variable) {
    if (semantics::is_global(target)) {
      forget_percentiles(target, {});
      return builder_.effect(Op::clear, {}, global(target));
    }
    const ir::LocalId variable = local(semantics::index_of(target));
    return builder_.assign(variable, zero(function_.locals[variable].type));
  }
  const ir::GlobalId array = global(target.operands[0]);
  const Operands keys = values(std::span(target.operands).subspan(1));
  const auto erase_at = [&](Operand cursor) { builder_.effect(Op::erase, {cursor}, array); };
  const std::size_t wildcards = std::count(keys.begin(), keys.end(), Operand{});
  const Operand cursor = wildcards == 0 ? builder_.value(Op::find, Type::integer, keys, array) : Operand{};
  forget_percentiles(target.operands[0], keys, cursor);
  if (wildcards == keys.size()) return builder_.effect(Op::clear, {}, array);
  if (wildcards > 0) return scan(array, keys, erase_at);
  erase_at(cursor);
}

}  // namespace spile::lowering
