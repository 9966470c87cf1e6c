#include "compiler/target/walker.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "compiler/source/spelling.hpp"
#include "compiler/target/entry_values.hpp"

namespace spile::target {
namespace {

using debuginfo::CType;
using debuginfo::Member;
using debuginfo::Piece;
using debuginfo::Term;
using ir::Op;
using ir::Operand;

std::int64_t low_bits(std::uint32_t count) {
  return count >= 64 ? -1 : static_cast<std::int64_t>((1ULL << count) - 1);
}

void add_member_names(const CType& record, std::vector<std::string>& names) {
  for (const Member& member : record.stripped().body().members) {
    if (!member.name.empty()) names.push_back(member.name);
    if (member.name.empty() && member.type->stripped().is_record()) add_member_names(*member.type, names);
  }
}

// The piece that holds the object's first bit, and that bit's offset in it.
std::pair<const Piece*, std::uint64_t> piece_at(const Object& object, std::uint64_t offset) {
  for (const Piece& piece : object.location.pieces) {
    if (piece.bit_size == 0 || offset < piece.bit_size) return {&piece, offset};
    offset -= piece.bit_size;
  }
  return {nullptr, 0};
}

[[noreturn]] void unavailable(const Object& object, const std::string& why) {
  throw Error{fmt::format("'{}' is not accessible here: {}", object.name, why)};
}

}  // namespace

// A record's own members hide those of its anonymous members and base classes.
bool find_member(const CType& record, const std::string& name, std::vector<const Member*>& path) {
  const std::vector<Member>& members = record.stripped().body().members;
  const auto own =
      std::find_if(members.begin(), members.end(), [&](const Member& each) { return each.name == name; });
  if (own != members.end()) {
    path.push_back(&*own);
    return true;
  }
  for (const Member& member : members) {
    if (!member.name.empty() || !member.type->stripped().is_record()) continue;
    path.push_back(&member);
    if (find_member(*member.type, name, path)) return true;
    path.pop_back();
  }
  return false;
}

Operand Walker::with(Op op, Operand left, std::int64_t right) {
  const bool changes_nothing = op == Op::bit_and ? right == -1 : op == Op::multiply ? right == 1 : right == 0;
  return changes_nothing ? left : builder_.binary(op, left, Operand::integer(right));
}

Object Walker::member(Object object, const std::string& name) {
  const CType& written = *object.type;
  // `->` on an array reaches its first element, as in C.
  while (object.type->stripped().is_pointer() || object.type->stripped().kind == CType::Kind::array) {
    object = element(std::move(object), Operand::integer(0));
  }
  const CType& record = object.type->stripped();
  if (!record.is_record()) {
    throw Error{fmt::format("invalid access '->{}' vs. '{}'{}", name, type_name(written),
                            record.kind == CType::Kind::nothing ? "; name the type with @cast" : "")};
  }
  if (!record.body().is_defined) {
    throw Error{fmt::format("'{}' is only declared here; @cast it with the module or header that defines it",
                            type_name(record))};
  }
  std::vector<const Member*> path;
  if (!find_member(record, name, path)) {
    std::vector<std::string> names;
    add_member_names(record, names);
    throw Error{fmt::format("unable to find member '{}' for {}", name, type_name(record)),
                nearest_first(name, std::move(names))};
  }
  for (const Member* step : path) object = field(std::move(object), *step);
  return object;
}

Object Walker::field(Object record, const Member& member) {
  if (member.vtable_slot) {
    const Operand start = address(record);
    const Operand slot =
        with(Op::subtract, load(start, record.space, 8), static_cast<std::int64_t>(*member.vtable_slot));
    record.address = builder_.binary(Op::add, start, load(slot, record.space, 8));
    record.bit_offset = 0;
  }
  record.type = member.type;
  record.bit_offset += static_cast<std::int64_t>(member.bit_offset);
  record.bit_size = member.bit_size;
  return record;
}

Object Walker::element(Object object, Operand index) {
  const CType& type = object.type->stripped();
  if (type.is_pointer()) return neighbour(dereference(object), index);
  if (type.kind != CType::Kind::array)
    throw Error{fmt::format("invalid access '[]' vs. '{}'", type_name(*object.type))};
  object.type = type.target;
  return neighbour(std::move(object), index);
}

Object Walker::neighbour(Object object, Operand index) {
  if (index == Operand::integer(0)) return object;
  const auto stride = static_cast<std::int64_t>(object.type->size());
  if (stride == 0) {
    throw Error{fmt::format("cannot index '{}', whose size is unknown; name the type with @cast",
                            type_name(*object.type))};
  }
  constexpr std::int64_t small = 1 << 24;
  if (index.is_integer() && index.value >= 0 && index.value < small) {
    object.bit_offset += index.value * stride * 8;
    return object;
  }
  object.address = builder_.binary(Op::add, address(object), with(Op::multiply, index, stride));
  object.bit_offset = 0;
  return object;
}

Object Walker::dereference(const Object& pointer) {
  Object pointee{.type = pointer.type->stripped().target,
                 .space = pointer.space,
                 .binary = pointer.binary,
                 .name = pointer.name};
  const Piece* piece = pointer.address ? nullptr : piece_at(pointer, pointer.bit_offset).first;
  if (piece != nullptr && piece->kind == Piece::Kind::implicit_pointer) {
    pointee.location = piece->pointee.front();
    pointee.bit_offset = piece->pointee_offset * 8;
  } else {
    pointee.address = bits(pointer, pointer.type->size() * 8);
  }
  return pointee;
}

Object Walker::without_reference(Object object) {
  return object.type->stripped().kind == CType::Kind::reference ? dereference(object) : std::move(object);
}

Operand Walker::value(const Object& object) {
  const CType& type = object.type->stripped();
  if (type.kind == CType::Kind::array || type.kind == CType::Kind::function) return address(object);
  if (type.is_record()) {
    std::vector<std::string> names;
    add_member_names(type, names);
    throw Error{fmt::format("'{}' is being accessed instead of a member{}", type_name(type),
                            names.empty() ? "" : " such as '->" + names.front() + "'")};
  }
  const std::uint32_t count = object.bit_size != 0 ? object.bit_size : type.size() * 8;
  if (count == 0)
    throw Error{fmt::format("cannot read a '{}'; name the type with @cast", type_name(*object.type))};
  if (count > 64)
    throw Error{fmt::format("'{}' is too wide for a script's 64-bit integers", type_name(type))};
  const Operand raw = bits(object, count);
  if (type.kind == CType::Kind::floating && count == 32) return widened_float(raw);
  return type.is_signed ? with(Op::shift_right, with(Op::shift_left, raw, 64 - count), 64 - count) : raw;
}

Operand Walker::address(const Object& object) {
  if (object.bit_size != 0) throw Error{"cannot take the address of a bit-field"};
  if (object.address) return with(Op::add, *object.address, object.bit_offset / 8);
  const auto [piece, offset] = piece_at(object, object.bit_offset);
  if (piece == nullptr || piece->kind == Piece::Kind::missing) {
    unavailable(object, piece != nullptr ? piece->text : "it is optimized out");
  }
  if (piece->kind != Piece::Kind::memory ||
      (piece->bit_size != 0 && offset + object.type->size() * 8 > piece->bit_size)) {
    throw Error{fmt::format("'{}' has no address here: it is in a register or is computed", object.name)};
  }
  return with(Op::add, evaluate(piece->expression, object), static_cast<std::int64_t>(offset / 8));
}

Operand Walker::string_at(const Object& first, Operand most_bytes) {
  has_read_memory_ = true;
  return builder_.value(Op::load_string, ir::Type::string, {address(first), most_bytes},
                        static_cast<std::uint32_t>(first.space));
}

// Zero-extended.
Operand Walker::bits(const Object& object, std::uint32_t count) {
  if (object.address) return memory_bits(*object.address, object.space, object.bit_offset, count);
  Operand result;
  for (std::uint32_t done = 0; done < count;) {
    const auto [piece, offset] = piece_at(object, object.bit_offset + done);
    if (piece == nullptr) unavailable(object, "that part of it is optimized out");
    const std::uint32_t taken =
        piece->bit_size == 0 ? count - done : std::min<std::uint64_t>(count - done, piece->bit_size - offset);
    const Operand part = with(Op::shift_left, piece_bits(object, *piece, offset, taken), done);
    result = done == 0 ? part : builder_.binary(Op::bit_or, result, part);
    done += taken;
  }
  return result;
}

Operand Walker::piece_bits(const Object& object, const Piece& piece, std::uint64_t offset,
                           std::uint32_t count) {
  switch (piece.kind) {
    case Piece::Kind::memory:
      return memory_bits(evaluate(piece.expression, object), object.space, static_cast<std::int64_t>(offset),
                         count);
    case Piece::Kind::value: {
      if (offset + count > 64) break;
      const Operand whole = evaluate(piece.expression, object);
      return with(Op::bit_and, with(Op::shift_right_unsigned, whole, static_cast<std::int64_t>(offset)),
                  low_bits(count));
    }
    case Piece::Kind::bytes: {
      if (offset + count > piece.text.size() * 8) break;
      std::uint64_t constant = 0;
      for (std::uint32_t i = 0; i < count; ++i) {
        const auto byte = static_cast<unsigned char>(piece.text[(offset + i) / 8]);
        constant |= std::uint64_t{(byte >> (offset + i) % 8) & 1U} << i;
      }
      return Operand::integer(static_cast<std::int64_t>(constant));
    }
    case Piece::Kind::implicit_pointer:
      unavailable(object, "the pointer is optimized out, though what it points to can be read");
    case Piece::Kind::missing: unavailable(object, piece.text);
  }
  unavailable(object, "that part of it is optimized out");
}

// Touches only the bytes that hold the bits, since the next may be on a page that is not mapped.
Operand Walker::memory_bits(Operand address, ir::Space space, std::int64_t offset, std::uint32_t count) {
  const auto skipped = static_cast<std::uint32_t>(offset & 7);
  const unsigned size = std::bit_floor(std::min((skipped + count + 7) / 8, 8U));
  const std::uint32_t taken = std::min(count, size * 8 - skipped);
  Operand part =
      with(Op::shift_right_unsigned, load(with(Op::add, address, offset >> 3), space, size), skipped);
  if (skipped + taken < size * 8) part = with(Op::bit_and, part, low_bits(taken));
  if (taken == count) return part;
  return builder_.binary(
      Op::bit_or, part,
      with(Op::shift_left, memory_bits(address, space, offset + taken, count - taken), taken));
}

Operand Walker::load(Operand address, ir::Space space, unsigned size) {
  has_read_memory_ = true;
  return builder_.value(Op::load, ir::Type::integer, {address}, static_cast<std::uint32_t>(space), size);
}

Operand Walker::evaluate(const debuginfo::Formula& expression, const Object& object) {
  std::vector<Operand> stack;
  const auto pop = [&] {
    const Operand top = stack.at(stack.size() - 1);
    stack.pop_back();
    return top;
  };
  const auto compute = [&](const Term& term) -> Operand {
    switch (term.kind) {
      case Term::Kind::constant: return Operand::integer(term.value);
      case Term::Kind::in_register:
        return builder_.value(Op::read_register, ir::Type::integer, {}, 0, term.value);
      case Term::Kind::argument: return builder_.value(Op::argument, ir::Type::integer, {}, 0, term.value);
      case Term::Kind::site_number:
        return builder_.value(Op::site_number, ir::Type::integer, {}, 0, term.value);
      case Term::Kind::address: return run_time_address(term.value, object);
      case Term::Kind::load: return load(pop(), object.space, term.value);
      case Term::Kind::user_load: return load(pop(), ir::Space::user, term.value);
      case Term::Kind::thread_local_at:
        return builder_.binary(Op::add, pop(), emit_thread_local_block(context_, *object.binary, builder_));
      case Term::Kind::entry_register:
        if (context_.entry_values == nullptr) unavailable(object, "only the function's entry has its value");
        has_read_memory_ = true;
        return context_.entry_values->emit_read(static_cast<ir::Register>(term.value), pop(), builder_);
      case Term::Kind::binary: {
        const Operand right = pop();
        return builder_.binary(static_cast<Op>(term.value), pop(), right);
      }
      case Term::Kind::select: break;
    }
    const Operand if_false = pop();
    const Operand if_true = pop();
    return builder_.value(Op::select, ir::Type::integer, {pop(), if_true, if_false});
  };
  for (const Term& term : expression.terms) stack.push_back(compute(term));
  return pop();
}

Operand Walker::run_time_address(debuginfo::Address address, const Object& object) {
  debuginfo::Binary& binary = *object.binary;
  const auto linked = static_cast<std::int64_t>(address);
  if (binary.kind() == debuginfo::Binary::Kind::user) {
    if (address == 0) unavailable(object, "the linker discarded it");
    if (!binary.is_position_independent()) return Operand::integer(linked);
    return with(Op::add, emit_load_bias(context_, binary, builder_), linked);
  }
  const std::optional<ir::Address> place = binary.relocatable(address);
  if (place) return builder_.value(Op::address, ir::Type::integer, {}, builder_.tables().address(*place));
  if (binary.kind() == debuginfo::Binary::Kind::module)
    unavailable(object, "its address is outside the module");
  return Operand::integer(linked);  // per-CPU, and so the same wherever the kernel is loaded
}

Operand Walker::widened_float(Operand single) {
  constexpr std::int64_t fraction_bits = 23, widening = 52 - 23, rebias = 1023 - 127;
  const auto choose = [this](Operand condition, Operand if_true, Operand if_false) {
    return builder_.value(Op::select, ir::Type::integer, {condition, if_true, if_false});
  };
  const auto is_below = [this](Operand value, std::int64_t limit) {
    return builder_.binary(Op::less, value, Operand::integer(limit));
  };
  const Operand magnitude = with(Op::bit_and, single, low_bits(31));
  // A subnormal float is a normal double: shift its first 1 up to the exponent's lowest bit.
  Operand normal = magnitude;
  Operand exponent = Operand::integer(rebias);
  for (std::int64_t shift = 16; shift > 0; shift /= 2) {
    const Operand is_short = is_below(normal, 1LL << (fraction_bits + 1 - shift));
    normal = choose(is_short, with(Op::shift_left, normal, shift), normal);
    exponent = choose(is_short, with(Op::subtract, exponent, shift), exponent);
  }
  exponent = choose(is_below(magnitude, 0xffLL << fraction_bits), exponent, Operand::integer(0x7ff - 0xff));
  const Operand widened =
      builder_.binary(Op::add, with(Op::shift_left, normal, widening), with(Op::shift_left, exponent, 52));
  return builder_.binary(Op::bit_or, choose(magnitude, widened, Operand::integer(0)),
                         with(Op::shift_left, with(Op::shift_right_unsigned, single, 31), 63));
}

void emit_try(ir::Builder& builder, const std::function<void()>& attempt,
              const std::function<void()>& recover) {
  const ir::BlockId outer = builder.on_fault;
  const ir::BlockId handler = builder.add_block();
  const ir::BlockId done = builder.add_block();
  builder.on_fault = handler;
  const ir::BlockId body = builder.add_block();
  builder.jump(body);
  builder.move_to(body);
  const auto finish = [&] {
    builder.jump(done);
    builder.on_fault = outer;
    builder.move_to(handler);
    recover();
    builder.jump(done);
    builder.move_to(done);
  };
  try {
    attempt();
  } catch (const Error&) {
    finish();
    throw;
  }
  finish();
}

void emit_if(ir::Builder& builder, Operand condition, const std::function<void()>& then,
             const std::function<void()>& otherwise) {
  const ir::BlockId taken = builder.add_block();
  const ir::BlockId other = builder.add_block();
  const ir::BlockId done = builder.add_block();
  builder.branch(condition, taken, other);
  builder.move_to(taken);
  then();
  builder.jump(done);
  builder.move_to(other);
  if (otherwise) otherwise();
  builder.jump(done);
  builder.move_to(done);
}

void emit_while(ir::Builder& builder, const std::function<Operand()>& condition,
                const std::function<void()>& body) {
  const ir::BlockId test = builder.add_block();
  const ir::BlockId inside = builder.add_block();
  const ir::BlockId done = builder.add_block();
  builder.jump(test);
  builder.move_to(test);
  builder.branch(condition(), inside, done);
  builder.move_to(inside);
  body();
  builder.jump(test);
  builder.move_to(done);
}

void emit_raise(ir::Builder& builder, const std::string& message) {
  builder.effect(Op::raise, {builder.tables().string(message)});
}

std::vector<std::string> nearest_first(const std::string& wanted, std::vector<std::string> names) {
  std::vector<std::pair<std::size_t, std::string>> ranked;
  ranked.reserve(names.size());
  for (const std::string& name : names) ranked.emplace_back(source::edit_distance(wanted, name), name);
  std::sort(ranked.begin(), ranked.end());
  ranked.erase(std::unique(ranked.begin(), ranked.end()), ranked.end());
  names.clear();
  for (auto& [distance, name] : ranked) names.push_back(std::move(name));
  return names;
}

}  // namespace spile::target
