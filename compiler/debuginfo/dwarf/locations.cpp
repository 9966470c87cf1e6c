#include "compiler/debuginfo/dwarf/locations.hpp"

#include <dwarf.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "compiler/debuginfo/model/convention.hpp"

namespace spile::debuginfo::dwarf {
namespace {

using ir::Op;

constexpr int deepest = 8;                // of expressions that refer to others, and of nested branches
constexpr std::size_t most_terms = 2000;  // each `dup` can double an expression

struct Unavailable {
  std::string why;
};

[[noreturn]] void malformed() { throw Unavailable{"its DWARF location is malformed or too complex"}; }

// DWARF 5 gives stack entries a type. Without one they are as wide as an address.
struct Entry {
  Formula value;
  unsigned size = 8;
  bool is_signed = true;
  bool is_typed = false;
  bool is_floating = false;
};

Formula extended(const Formula& value, unsigned size, bool is_signed) {
  if (size >= 8) return value;
  const Formula spare = Formula::constant(64 - size * 8);
  return value.apply(Op::shift_left, spare)
      .apply(is_signed ? Op::shift_right : Op::shift_right_unsigned, spare);
}

Formula selected(Formula condition, const Formula& if_true, const Formula& if_false) {
  for (const Formula* part : {&if_true, &if_false}) {
    condition.terms.insert(condition.terms.end(), part->terms.begin(), part->terms.end());
  }
  condition.terms.push_back({Term::Kind::select});
  return condition;
}

std::string bytes_of(const Dwarf_Block& block) {
  return {reinterpret_cast<const char*>(block.data), block.length};
}

ValuePlace constant_location(Dwarf_Attribute& attribute) {
  Dwarf_Block block;
  if (dwarf_formblock(&attribute, &block) == 0)
    return {{{.kind = Piece::Kind::bytes, .text = bytes_of(block)}}};
  if (const char* text = dwarf_formstring(&attribute)) {
    return {{{.kind = Piece::Kind::bytes, .text = std::string(text) + '\0'}}};
  }
  Dwarf_Word value = 0;
  if (dwarf_formudata(&attribute, &value) != 0) return ValuePlace::missing();
  return ValuePlace::of_value(Formula::constant(static_cast<std::int64_t>(value)));
}

// Runs a DWARF expression on a stack of Expressions in place of numbers.
class Machine {
 public:
  Machine(Locations& locations, Dwarf_Attribute* attribute, const Moment& moment, int depth)
      : locations_(locations), attribute_(attribute), moment_(moment), depth_(depth) {
    if (depth > deepest) malformed();
  }

  ValuePlace locate(std::span<Dwarf_Op> ops) {
    ValuePlace location;
    while (!ops.empty()) {
      const auto end = std::find_if(ops.begin(), ops.end(), [](const Dwarf_Op& op) {
        return op.atom == DW_OP_piece || op.atom == DW_OP_bit_piece;
      });
      Piece piece;
      try {
        piece = Machine(*this).run({ops.begin(), end});
      } catch (const Unavailable& problem) {
        piece = {.text = problem.why};
      }
      ops = {end == ops.end() ? end : end + 1, ops.end()};
      if (end != ops.end()) piece.bit_size = end->atom == DW_OP_piece ? end->number * 8 : end->number;
      if (end != ops.end() && end->atom == DW_OP_bit_piece && end->number2 != 0)
        skip_bits(piece, end->number2);
      location.pieces.push_back(std::move(piece));
    }
    return location.pieces.empty() ? ValuePlace::missing() : location;
  }

  // The number that an expression leaves, or the contents of the register that it names.
  Formula compute(std::span<Dwarf_Op> ops) {
    Piece piece = run(ops);
    if (piece.kind != Piece::Kind::memory && piece.kind != Piece::Kind::value) throw Unavailable{piece.text};
    return piece.expression;
  }

 private:
  static void skip_bits(Piece& piece, std::uint64_t bits) {
    if (piece.kind == Piece::Kind::value) {
      piece.expression = piece.expression.apply(Op::shift_right_unsigned, Formula::constant(bits));
    } else if (piece.kind == Piece::Kind::memory && bits % 8 == 0) {
      piece.expression = piece.expression.plus(bits / 8);
    } else if (piece.kind != Piece::Kind::missing) {
      piece = {.text = "its DWARF location is too complex", .bit_size = piece.bit_size};
    }
  }

  Piece run(std::span<Dwarf_Op> ops) {
    if (ops.empty()) return ValuePlace::missing().pieces[0];
    for (std::size_t i = 0; i < ops.size(); ++i) {
      Dwarf_Op& op = ops[i];
      if (op.atom == DW_OP_skip)
        return ops_from_target(ops, i).empty() ? in_memory() : run(ops_from_target(ops, i));
      if (op.atom == DW_OP_bra) return branch(ops, i);
      if (std::optional<Piece> piece = final_piece(op)) return *piece;
      if (!push_operand(op) && !rearrange(op) && !calculate(op) && !typed_operation(op)) {
        throw Unavailable{fmt::format("its location uses the unknown DWARF operation {:#x}", op.atom)};
      }
    }
    return in_memory();
  }

  Piece in_memory() { return {.kind = Piece::Kind::memory, .expression = narrowed(pop().value)}; }

  [[nodiscard]] Formula narrowed(const Formula& address) const { return extended(address, word(), false); }
  [[nodiscard]] unsigned word() const { return locations_.is_64_bit() ? 8 : 4; }

  static std::span<Dwarf_Op> ops_from_target(std::span<Dwarf_Op> ops, std::size_t jump) {
    constexpr int jump_size = 3;
    const auto distance = static_cast<std::int16_t>(ops[jump].number);
    if (distance < 0) malformed();  // a loop
    std::size_t target = jump + 1;
    while (target < ops.size() && ops[target].offset < ops[jump].offset + jump_size + distance) ++target;
    return ops.subspan(target);
  }

  // Follows both ways to the end, and chooses between their results at run time.
  Piece branch(std::span<Dwarf_Op> ops, std::size_t index) {
    const Formula condition = pop().value;
    if (++depth_ > deepest) malformed();
    const auto follow = [this](std::span<Dwarf_Op> rest) {
      Machine copy(*this);
      return rest.empty() ? copy.in_memory() : copy.run(rest);
    };
    Piece taken = follow(ops_from_target(ops, index));
    const Piece other = follow(ops.subspan(index + 1));
    if (taken.kind != other.kind || taken.expression.terms.empty()) malformed();
    taken.expression = selected(condition, taken.expression, other.expression);
    return taken;
  }

  std::optional<Piece> final_piece(Dwarf_Op& op) {
    if (const std::optional<std::uint64_t> number = register_named_by(op)) {
      return Piece{.kind = Piece::Kind::value, .expression = Formula::in_register(to_register(*number))};
    }
    switch (op.atom) {
      case DW_OP_stack_value: return Piece{.kind = Piece::Kind::value, .expression = pop().value};
      case DW_OP_implicit_value: {
        Dwarf_Block block;
        if (dwarf_getlocation_implicit_value(attribute_, &op, &block) != 0) malformed();
        return Piece{.kind = Piece::Kind::bytes, .text = bytes_of(block)};
      }
      case DW_OP_implicit_pointer:
      case DW_OP_GNU_implicit_pointer:
        return Piece{.kind = Piece::Kind::implicit_pointer,
                     .pointee = {locations_.of(referenced(op), moment_, depth_ + 1)},
                     .pointee_offset = static_cast<std::int64_t>(op.number2)};
      case DW_OP_GNU_parameter_ref:
      case DW_OP_GNU_variable_value: return ValuePlace::missing().pieces[0];
      default: return {};
    }
  }

  static std::optional<std::uint64_t> register_named_by(const Dwarf_Op& op) {
    if (op.atom >= DW_OP_reg0 && op.atom <= DW_OP_reg31) return op.atom - DW_OP_reg0;
    if (op.atom == DW_OP_regx) return op.number;
    return {};
  }

  [[nodiscard]] ir::Register to_register(std::uint64_t number) const {
    const std::span registers = locations_.mode().dwarf_registers;
    if (number < registers.size()) return registers[number];
    throw Unavailable{in_floating_point_register};
  }

  bool push_operand(Dwarf_Op& op) {
    const auto number = static_cast<std::int64_t>(op.number);
    if (op.atom >= DW_OP_lit0 && op.atom <= DW_OP_lit31) return push(Formula::constant(op.atom - DW_OP_lit0));
    if (op.atom >= DW_OP_const1u && op.atom <= DW_OP_consts) return push(Formula::constant(number));
    if (op.atom >= DW_OP_breg0 && op.atom <= DW_OP_breg31) {
      return push(Formula::in_register(to_register(op.atom - DW_OP_breg0)).plus(number));
    }
    switch (op.atom) {
      case DW_OP_addr: return push(Formula::address(op.number));
      case DW_OP_addrx:
      case DW_OP_GNU_addr_index: return push(Formula::address(indexed(op)));
      case DW_OP_constx:
      case DW_OP_GNU_const_index: return push(Formula::constant(indexed(op)));
      case DW_OP_bregx: return push(Formula::in_register(to_register(op.number)).plus(op.number2));
      case DW_OP_fbreg: return push(locations_.frame_base(moment_, depth_ + 1).plus(number));
      case DW_OP_call_frame_cfa: return push(locations_.frame_address(moment_, depth_ + 1));
      case DW_OP_entry_value:
      case DW_OP_GNU_entry_value: return push(entry_value(op));
      default: return false;
    }
  }

  std::uint64_t indexed(Dwarf_Op& op) {
    Dwarf_Attribute slot;
    Dwarf_Word value = 0;
    if (dwarf_getlocation_attr(attribute_, &op, &slot) != 0) malformed();
    if (dwarf_formaddr(&slot, &value) != 0 && dwarf_formudata(&slot, &value) != 0) malformed();
    return value;
  }

  Formula entry_value(Dwarf_Op& op) {
    Dwarf_Attribute inner;
    Dwarf_Op* ops = nullptr;
    std::size_t count = 0;
    if (dwarf_getlocation_attr(attribute_, &op, &inner) != 0 ||
        dwarf_getlocation(&inner, &ops, &count) != 0) {
      malformed();
    }
    if (moment_.starts_frame) return Machine(locations_, &inner, moment_, depth_ + 1).compute({ops, count});
    const std::optional<std::uint64_t> number = count == 1 ? register_named_by(ops[0]) : std::nullopt;
    if (!number) throw Unavailable{"it is optimized out"};
    Formula value = locations_.frame_address(moment_, depth_ + 1);
    value.terms.push_back({Term::Kind::entry_register, static_cast<std::int64_t>(to_register(*number))});
    return value;
  }

  bool rearrange(const Dwarf_Op& op) {
    const auto from_top = [this](std::size_t depth) {
      if (depth >= stack_.size()) malformed();
      return stack_.end() - 1 - depth;
    };
    switch (op.atom) {
      case DW_OP_nop:
      case DW_OP_GNU_uninit: return true;
      case DW_OP_dup: return push(*from_top(0));
      case DW_OP_over: return push(*from_top(1));
      case DW_OP_pick: return push(*from_top(op.number));
      case DW_OP_drop: stack_.erase(from_top(0)); return true;
      case DW_OP_swap: std::iter_swap(from_top(0), from_top(1)); return true;
      case DW_OP_rot: std::rotate(from_top(2), from_top(0), stack_.end()); return true;
      default: return false;
    }
  }

  bool calculate(const Dwarf_Op& op) {
    const auto with_constant = [this](Op operation, std::int64_t constant) {
      if (stack_.empty()) malformed();
      Entry right = stack_.back();
      right.value = Formula::constant(constant);
      return push(right) && binary(operation);
    };
    switch (op.atom) {
      case DW_OP_deref: return push(narrowed(pop().value).load(word()));
      case DW_OP_deref_size: return push(load(op.number));
      case DW_OP_form_tls_address:
      case DW_OP_GNU_push_tls_address: {
        Formula address = pop().value;
        address.terms.push_back({Term::Kind::thread_local_at});
        return push(address);
      }
      case DW_OP_abs: {
        Entry top = pop();
        const Formula zero = Formula::constant(0);
        top.value = extended(top.value, top.size, top.is_signed);
        top.value = selected(top.value.apply(Op::less, zero), zero.apply(Op::subtract, top.value), top.value);
        return push(top);
      }
      case DW_OP_neg: return with_constant(Op::multiply, -1);
      case DW_OP_not: return with_constant(Op::bit_xor, -1);
      case DW_OP_plus_uconst: return with_constant(Op::add, static_cast<std::int64_t>(op.number));
      case DW_OP_plus: return binary(Op::add);
      case DW_OP_minus: return binary(Op::subtract);
      case DW_OP_mul: return binary(Op::multiply);
      case DW_OP_div: return binary(Op::divide);
      case DW_OP_mod: return binary(Op::remainder);
      case DW_OP_and: return binary(Op::bit_and);
      case DW_OP_or: return binary(Op::bit_or);
      case DW_OP_xor: return binary(Op::bit_xor);
      case DW_OP_shl: return binary(Op::shift_left);
      case DW_OP_shr: return binary(Op::shift_right_unsigned);
      case DW_OP_shra: return binary(Op::shift_right);
      case DW_OP_eq: return compare(Op::equal);
      case DW_OP_ne: return compare(Op::not_equal);
      case DW_OP_lt: return compare(Op::less);
      case DW_OP_ge: return compare(Op::less) && with_constant(Op::bit_xor, 1);
      case DW_OP_gt: return rearrange({.atom = DW_OP_swap}) && compare(Op::less);
      case DW_OP_le: return calculate({.atom = DW_OP_gt}) && with_constant(Op::bit_xor, 1);
      default: return false;
    }
  }

  // An entry's bits beyond its size are arbitrary, and are cleaned only for operations that would see them.
  bool binary(Op op) {
    const Entry right = pop();
    Entry left = pop();
    if (left.is_floating) throw Unavailable{"it would take floating-point arithmetic to compute"};
    bool is_signed = left.is_signed;
    if (op == Op::shift_right_unsigned || (op == Op::remainder && !left.is_typed)) is_signed = false;
    if (op == Op::shift_right) is_signed = true;
    if (!is_signed && op == Op::divide) op = Op::divide_unsigned;
    if (!is_signed && op == Op::remainder) op = Op::remainder_unsigned;
    if (!is_signed && op == Op::less) op = Op::less_unsigned;
    const bool wraps = op == Op::add || op == Op::subtract || op == Op::multiply;
    const unsigned size = wraps ? 8 : left.size;
    left.value = extended(left.value, size, is_signed).apply(op, extended(right.value, size, is_signed));
    return push(left);
  }

  bool compare(Op op) { return binary(op) && push(pop().value); }

  Formula load(std::uint64_t size) {
    if (size != 1 && size != 2 && size != 4 && size != 8) malformed();
    return narrowed(pop().value).load(size);
  }

  bool typed_operation(Dwarf_Op& op) {
    switch (op.atom) {
      case DW_OP_regval_type:
      case DW_OP_GNU_regval_type: return push(typed(op, Formula::in_register(to_register(op.number))));
      case DW_OP_deref_type:
      case DW_OP_GNU_deref_type: return push(typed(op, load(op.number)));
      case DW_OP_const_type:
      case DW_OP_GNU_const_type: {
        Dwarf_Attribute constant;
        Dwarf_Block block;
        if (dwarf_getlocation_attr(attribute_, &op, &constant) != 0 ||
            dwarf_formblock(&constant, &block) != 0) {
          malformed();
        }
        return push(typed(op, Formula::constant(Reader(bytes_of(block)).fixed(block.length))));
      }
      case DW_OP_reinterpret:
      case DW_OP_GNU_reinterpret: return op.number == 0 ? push(pop().value) : push(typed(op, pop().value));
      case DW_OP_convert:
      case DW_OP_GNU_convert: {
        const Entry old = pop();
        const Formula value = extended(old.value, old.size, old.is_signed);
        const Entry converted = op.number == 0 ? Entry{value, word()} : typed(op, value);
        if (old.is_floating || converted.is_floating) {
          throw Unavailable{"it would take floating-point arithmetic to compute"};
        }
        return push(converted);
      }
      default: return false;
    }
  }

  Entry typed(Dwarf_Op& op, Formula value) {
    const Die type = referenced(op);
    const std::uint64_t encoding = type.number(DW_AT_encoding).value_or(0);
    const std::uint64_t size = type.number(DW_AT_byte_size).value_or(0);
    if (size == 0 || size > 8) malformed();
    return {std::move(value), static_cast<unsigned>(size),
            encoding == DW_ATE_signed || encoding == DW_ATE_signed_char, true, encoding == DW_ATE_float};
  }

  Die referenced(Dwarf_Op& op) {
    Dwarf_Die die;
    if (dwarf_getlocation_die(attribute_, &op, &die) != 0) malformed();
    return Die(die);
  }

  bool push(Formula value) { return push(Entry{std::move(value), word()}); }
  bool push(Entry entry) {
    if (entry.value.terms.size() > most_terms) malformed();
    stack_.push_back(std::move(entry));
    return true;
  }
  Entry pop() {
    if (stack_.empty()) malformed();
    Entry top = std::move(stack_.back());
    stack_.pop_back();
    return top;
  }

  Locations& locations_;
  Dwarf_Attribute* attribute_;
  const Moment& moment_;
  int depth_;
  std::vector<Entry> stack_;
};

bool is_list(const Dwarf_Attribute& attribute) {
  return attribute.form == DW_FORM_sec_offset || attribute.form == DW_FORM_loclistx ||
         attribute.form == DW_FORM_data4 || attribute.form == DW_FORM_data8;
}

}  // namespace

bool Locations::is_tracked(const Die& variable) {
  const std::optional<Dwarf_Attribute> attribute = variable.attribute(DW_AT_location);
  return attribute && is_list(*attribute);
}

// GCC gives each end of each range a view number too, so that one range can cover some of the statements at
// an address and not the others.
std::optional<std::span<Dwarf_Op>> Locations::choose(const Die& die, Dwarf_Attribute& list,
                                                     const Moment& moment) {
  std::string_view view_pairs;
  if (std::optional<Dwarf_Attribute> views = die.attribute(DW_AT_GNU_locviews);
      views && moment.view && views->form == DW_FORM_sec_offset &&
      dwarf_cu_getdwarf(list.cu) == file_.handle()) {
    Dwarf_Half version = 0;
    dwarf_cu_info(list.cu, &version, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
    const std::string_view section = file_.elf().contents(version >= 5 ? ".debug_loclists" : ".debug_loc");
    const std::uint64_t offset = Reader({reinterpret_cast<const char*>(views->valp), 4}).fixed(4);
    view_pairs = section.substr(std::min<std::uint64_t>(offset, section.size()));
  }
  Reader views(view_pairs);
  std::optional<std::span<Dwarf_Op>> covering, fleeting;
  Dwarf_Addr base = 0, start = 0, end = 0;
  Dwarf_Op* ops = nullptr;
  std::size_t count = 0;
  std::ptrdiff_t at = 0;
  while ((at = dwarf_getlocations(&list, at, &base, &start, &end, &ops, &count)) > 0) {
    const std::pair<Address, std::uint64_t> from(start, views.leb128());
    const std::pair<Address, std::uint64_t> to(end, views.leb128());
    const std::pair<Address, std::uint64_t> now(moment.pc, moment.view.value_or(0));
    if (!views.failed() && from <= now && now < to) return std::span(ops, count);
    if (!covering && start <= moment.pc && moment.pc < end) covering = {ops, count};
    if (!fleeting && start == moment.pc && end == moment.pc) fleeting = {ops, count};
  }
  // An operation that libdw does not know ends the walk, perhaps in a range that does not matter.
  if (at < 0 && !covering && dwarf_getlocation_addr(&list, moment.pc, &ops, &count, 1) == 1)
    covering = {ops, count};
  // At an entry, the first location is the argument, and later ones may be what the body made of it.
  const bool is_parameter = die.tag() == DW_TAG_formal_parameter;
  return fleeting && (!covering || (is_parameter && moment.starts_copy)) ? fleeting : covering;
}

ValuePlace Locations::of(const Die& variable, const Moment& moment, int depth) {
  std::optional<Dwarf_Attribute> attribute = variable.attribute(DW_AT_location);
  if (!attribute) {
    attribute = variable.attribute(DW_AT_const_value);
    return attribute ? constant_location(*attribute) : ValuePlace::missing();
  }
  const std::optional<std::span<Dwarf_Op>> ops = choose(variable, *attribute, moment);
  if (!ops) return ValuePlace::missing("it is optimized out at this address");
  return Machine(*this, &*attribute, moment, depth).locate(*ops);
}

Formula Locations::frame_base(const Moment& moment, int depth) {
  std::optional<Dwarf_Attribute> attribute = moment.frame.attribute(DW_AT_frame_base);
  const auto ops = attribute ? choose(moment.frame, *attribute, {.pc = moment.pc}) : std::nullopt;
  if (!ops || ops->empty()) throw Unavailable{"its function has no frame base here"};
  // clang names the register that the prologue has yet to set. A frame pointer will point at its saved self.
  if (moment.starts_frame && !is_list(*attribute) && ops->front().atom != DW_OP_call_frame_cfa) {
    const auto number = static_cast<std::size_t>(ops->front().atom - DW_OP_reg0);
    // Where a call pushes nothing, the prologue may put that anywhere in the frame.
    if (mode().bytes_pushed_by_call == 0 || number >= mode().dwarf_registers.size() ||
        mode().dwarf_registers[number] != ir::Register::frame_pointer) {
      throw Unavailable{"the function has no frame yet at its entry"};
    }
    return Formula::in_register(ir::Register::sp).plus(is_64_bit() ? -8 : -4);
  }
  return Machine(*this, &*attribute, moment, depth).compute(*ops);
}

Formula Locations::frame_address(const Moment& moment, int depth) {
  if (moment.starts_frame) return Formula::in_register(ir::Register::sp).plus(mode().bytes_pushed_by_call);
  if (!exception_frames_ && code_.find(".eh_frame") != nullptr) {
    exception_frames_.reset(dwarf_getcfi_elf(code_.handle()));
  }
  Dwarf_Frame* raw = nullptr;
  if (dwarf_cfi_addrframe(exception_frames_.get(), moment.pc, &raw) != 0 &&
      dwarf_cfi_addrframe(dwarf_getcfi(file_.handle()), moment.pc, &raw) != 0) {
    throw Unavailable{"there is no call frame information for this address"};
  }
  const std::unique_ptr<Dwarf_Frame, decltype(&std::free)> frame(raw, std::free);
  Dwarf_Op* ops = nullptr;
  std::size_t count = 0;
  if (dwarf_frame_cfa(frame.get(), &ops, &count) != 0) malformed();
  return Machine(*this, nullptr, moment, depth).compute({ops, count});
}

}  // namespace spile::debuginfo::dwarf
