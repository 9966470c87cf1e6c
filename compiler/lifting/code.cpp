#include "compiler/lifting/code.hpp"

#include "platform/ir/operations.hpp"

namespace spile::lifting {
namespace {

using ir::Op;

// Whether the operation gives its left operand when this is its right one.
bool changes_nothing(Op op, std::int64_t right) {
  if (op == Op::multiply) return right == 1;
  if (op == Op::bit_and) return right == -1;
  return right == 0 && !ir::has_effect(op, ir::compares);
}

}  // namespace

Number apply(Op op, Number left, Number right) {
  if (left.known() && right.known()) return ir::operation(op).formula(*left.known(), *right.known());
  if (right.known() && changes_nothing(op, *right.known())) return left;
  if (op == Op::add && left.known() == 0) return right;
  return (left.known() ? right : left).code->number(op, {left, right});
}

Number choose(Number condition, Number if_true, Number if_false) {
  if (condition.known()) return condition.known() != 0 ? if_true : if_false;
  return condition.code->number(Op::select, {condition, if_true, if_false});
}

Number cut_to(unsigned bits, Number value) { return value & (UINT64_MAX >> (word_bits - bits)); }

Number extend_sign(unsigned bits, Number value) {
  return apply(Op::shift_right, value << (word_bits - bits), word_bits - bits);
}

Number Code::number(Op op, Operands arguments, std::uint32_t subject, std::int64_t detail) {
  return {*this, value(op, ir::Type::integer, std::move(arguments), subject, detail)};
}

Number Code::load(Number address, unsigned bytes, ir::Space space) {
  return number(Op::load, {address}, static_cast<std::uint32_t>(space), bytes);
}

Number Code::text_length(Number address, Number most, ir::Space space) {
  return number(Op::text_length, {address, most}, static_cast<std::uint32_t>(space));
}

ir::Operand Code::load_string(Number address, Number most) {
  return value(Op::load_string, ir::Type::string, {address, most},
               static_cast<std::uint32_t>(ir::Space::either));
}

ir::Operand Code::format(const ir::Format& pieces, Operands arguments) {
  return value(Op::format, ir::Type::string, std::move(arguments), tables().format(pieces));
}

void Code::print(ir::Stream stream, const ir::Format& pieces, Operands arguments) {
  effect(Op::print, std::move(arguments), tables().format(pieces), static_cast<std::int64_t>(stream));
}

ir::Operand Code::variable(ir::Operand initial) { return value(Op::copy, type_of(initial), {initial}); }

void Code::when(Number condition, const Action& then, const Action& otherwise) {
  if (condition.known()) return condition.known() != 0 ? then() : otherwise();
  const ir::BlockId if_true = add_block(), if_false = add_block(), after = add_block();
  branch(condition, if_true, if_false);
  move_to(if_true);
  then();
  jump(after);
  move_to(if_false);
  otherwise();
  jump(after);
  move_to(after);
}

void Code::repeat_while(const std::function<Number()>& turn) {
  const ir::BlockId start = add_block(), after = add_block();
  jump(start);
  move_to(start);
  branch(turn(), start, after);
  move_to(after);
}

void Code::count_to(Number count, const std::function<void(Number)>& turn) {
  const Number index = integer_variable(0);
  when(count != 0, [&] {
    repeat_while([&] {
      turn(index);
      set(index, index + 1);
      return index < count;
    });
  });
}

Number Code::attempt(const Action& operations) {
  const Number has_failed = integer_variable(1);
  const ir::BlockId after = add_block();
  on_fault = after;
  const ir::BlockId guarded = add_block();
  on_fault = ir::none;
  jump(guarded);
  move_to(guarded);
  operations();
  set(has_failed, Number(0));
  jump(after);
  move_to(after);
  return has_failed;
}

void Code::raise_if(Number condition, std::string_view message) {
  when(condition, [&] { effect(Op::raise, {string(message)}); });
}

}  // namespace spile::lifting
