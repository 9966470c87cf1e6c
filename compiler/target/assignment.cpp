// Writes to the variables of the traced code.
#include <fmt/core.h>

#include <bit>

#include "compiler/target/walker.hpp"

namespace spile::target {
namespace {

using debuginfo::CType;
using debuginfo::Piece;
using debuginfo::Term;
using ir::Op;
using ir::Operand;

// `whole` with `count` of its bits, from `offset` on, replaced by the lowest of `part`.
Operand with_bits(ir::Builder& builder, Operand whole, Operand part, std::uint32_t offset,
                  std::uint32_t count) {
  const auto mask = static_cast<std::int64_t>(~0ULL >> (64 - count) << offset);
  const Operand moved = builder.binary(Op::shift_left, part, Operand::integer(offset));
  return builder.binary(Op::bit_or, builder.binary(Op::bit_and, whole, Operand::integer(~mask)),
                        builder.binary(Op::bit_and, moved, Operand::integer(mask)));
}

}  // namespace

void Walker::assign(const Object& object, Operand value) {
  const CType& type = object.type->stripped();
  const bool is_number = type.kind == CType::Kind::integer || type.kind == CType::Kind::enumeration;
  const std::uint32_t count = object.bit_size != 0 ? object.bit_size : type.size() * 8;
  if ((!is_number && !type.is_pointer()) || count > 64)
    throw Error{
        fmt::format("cannot write to a '{}', only to integers and pointers", type_name(*object.type))};
  if (object.address) return assign_in_memory(*object.address, object.space, object.bit_offset, count, value);

  std::uint64_t offset = object.bit_offset;
  for (const Piece& piece : object.location.pieces) {
    if (piece.bit_size != 0 && offset >= piece.bit_size) {
      offset -= piece.bit_size;
      continue;
    }
    if (piece.bit_size != 0 && offset + count > piece.bit_size) break;
    if (piece.kind == Piece::Kind::memory) {
      return assign_in_memory(evaluate(piece.expression, object), object.space,
                              static_cast<std::int64_t>(offset), count, value);
    }
    const std::vector<Term>& terms = piece.expression.terms;
    if (piece.kind != Piece::Kind::value || terms.size() != 1 || terms[0].kind != Term::Kind::in_register ||
        offset + count > 64)
      break;
    // Compiled code may count on a small value being extended to 32 bits, and on the rest being 0.
    if (piece.bit_size != 0 || offset != 0 || object.bit_size != 0) {
      value = with_bits(builder_, evaluate(piece.expression, object), value, offset, count);
    } else if (count < 64) {
      const Op extend = type.is_signed ? Op::shift_right : Op::shift_right_unsigned;
      value =
          with(Op::bit_and, with(extend, with(Op::shift_left, value, 64 - count), 64 - count), UINT32_MAX);
    }
    return builder_.effect(Op::write_register, {value}, 0, terms[0].value);
  }
  throw Error{
      fmt::format("cannot write to '{}' here: it is a copy, is computed or is optimized out", object.name)};
}

// Touches only the bytes that hold the bits.
void Walker::assign_in_memory(Operand address, ir::Space space, std::int64_t offset, std::uint32_t count,
                              Operand value) {
  while (count != 0) {
    const auto skipped = static_cast<std::uint32_t>(offset & 7);
    const unsigned size = std::bit_floor(std::min((skipped + count + 7) / 8, 8U));
    const std::uint32_t taken = std::min(count, size * 8 - skipped);
    const Operand place = with(Op::add, address, offset >> 3);
    const Operand stored =
        taken == size * 8 ? value : with_bits(builder_, load(place, space, size), value, skipped, taken);
    builder_.effect(Op::store, {place, stored}, static_cast<std::uint32_t>(space), size);
    count -= taken;
    offset += taken;
    if (count != 0) value = with(Op::shift_right_unsigned, value, taken);
  }
}

}  // namespace spile::target
