// Writes the IR of a lifted function, and works out at once whatever is constant.
#pragma once

#include <functional>
#include <optional>

#include "compiler/ir/builder.hpp"

namespace spile::lifting {

class Code;
inline constexpr unsigned word_bits = 64, byte_bits = 8, word_bytes = 8;

// An integer that is known now, or that the code has computed.
struct Number {
  Number(std::int64_t known = 0) : operand(ir::Operand::integer(known)) {}
  Number(Code& owner, ir::Operand computed) : code(&owner), operand(computed) {}
  operator ir::Operand() const { return operand; }

  [[nodiscard]] std::optional<std::int64_t> known() const {
    return operand.is_integer() ? std::optional(operand.value) : std::nullopt;
  }

  Code* code = nullptr;
  ir::Operand operand;
};

class Code : public ir::Builder {
 public:
  using Builder::Builder;
  using Operands = std::vector<ir::Operand>;
  using Action = std::function<void()>;

  [[nodiscard]] const ir::Limits& limits() const { return tables().program().limits; }

  Number number(ir::Op op, Operands arguments, std::uint32_t subject = 0, std::int64_t detail = 0);
  Number context(ir::Context which) {
    return number(ir::Op::context, {}, 0, static_cast<std::int64_t>(which));
  }
  Number load(Number address, unsigned bytes, ir::Space space = ir::Space::either);
  Number text_length(Number address, Number most, ir::Space space = ir::Space::either);

  ir::Operand string(std::string_view text) { return tables().string(text); }
  ir::Operand load_string(Number address, Number most);
  ir::Operand format(const ir::Format& pieces, Operands arguments);
  void print(ir::Stream stream, const ir::Format& pieces, Operands arguments);

  // Unlike the result of an operation, a variable may be set again.
  ir::Operand variable(ir::Operand initial);
  Number integer_variable(Number initial) { return {*this, variable(initial)}; }
  void set(ir::Operand variable, ir::Operand value) { assign(variable.value, value); }

  void when(Number condition, const Action& then, const Action& otherwise = [] {});
  // The loop must have a bound of its own.
  void repeat_while(const std::function<Number()>& turn);
  void count_to(Number count, const std::function<void(Number)>& turn);
  // Gives whether the operations faulted. They may not branch.
  Number attempt(const Action& operations);
  void raise_if(Number condition, std::string_view message);
};

// These write the operation into the code. They take numbers as unsigned.
Number apply(ir::Op op, Number left, Number right);
inline Number operator+(Number left, Number right) { return apply(ir::Op::add, left, right); }
inline Number operator-(Number left, Number right) { return apply(ir::Op::subtract, left, right); }
inline Number operator*(Number left, Number right) { return apply(ir::Op::multiply, left, right); }
inline Number operator&(Number left, Number right) { return apply(ir::Op::bit_and, left, right); }
inline Number operator|(Number left, Number right) { return apply(ir::Op::bit_or, left, right); }
inline Number operator^(Number left, Number right) { return apply(ir::Op::bit_xor, left, right); }
inline Number operator<<(Number left, Number right) { return apply(ir::Op::shift_left, left, right); }
inline Number operator>>(Number left, Number right) {
  return apply(ir::Op::shift_right_unsigned, left, right);
}
inline Number operator==(Number left, Number right) { return apply(ir::Op::equal, left, right); }
inline Number operator!=(Number left, Number right) { return apply(ir::Op::not_equal, left, right); }
inline Number operator<(Number left, Number right) { return apply(ir::Op::less_unsigned, left, right); }
inline Number operator>(Number left, Number right) { return right < left; }

Number choose(Number condition, Number if_true, Number if_false);
inline Number smaller(Number left, Number right) { return choose(left < right, left, right); }
inline Number less_with_sign(Number left, Number right) { return apply(ir::Op::less, left, right); }
// The difference, or 0 if that would be negative.
inline Number excess(Number left, Number right) { return left - smaller(left, right); }

// An integer of fewer than 64 bits is kept zero-extended.
Number cut_to(unsigned bits, Number value);
Number extend_sign(unsigned bits, Number value);

}  // namespace spile::lifting
