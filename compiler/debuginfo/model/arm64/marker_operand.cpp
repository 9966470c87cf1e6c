#include "compiler/debuginfo/model/marker_operand.hpp"

#include <fmt/core.h>

#include "compiler/debuginfo/model/arm64/convention.hpp"

namespace spile::arm64 {
namespace {

using namespace debuginfo;
using ir::Op;

// Gives the value that a register's name stands for, zero-extended.
Formula read_register(const std::string& name) {
  if (name == "sp") return Formula::in_register(ir::Register::sp);
  if (name == "xzr" || name == "wzr") return Formula::constant(0);
  for (int number = 0; number < general_registers; ++number) {
    if (name == fmt::format("x{}", number)) return Formula::in_register(x(number));
    if (name == fmt::format("w{}", number)) return widen(Formula::in_register(x(number)), 4, false);
  }
  throw BadOperand{fmt::format("BPF cannot read the register {}", name)};
}

Formula number(OperandReader& text) {
  text.accept('#');
  return text.sum();
}

// An index may be followed by how it is extended and shifted, as in "w1, sxtw 2", whose space has been lost
// by now.
Formula index(OperandReader& text) {
  Formula value = read_register(text.word());
  if (!text.accept(',')) return value;
  const std::string change = text.word();
  if (change.starts_with("sxtw")) value = widen(value, 4, true);
  const std::size_t digit = change.find_first_of("0123");
  if (digit != std::string::npos) return value.apply(Op::shift_left, Formula::constant(change[digit] - '0'));
  return text.is_at(']') ? value : value.apply(Op::shift_left, number(text));
}

Formula operand(OperandReader& text) {
  if (!text.accept('[')) return text.is_at_letter() ? read_register(text.word()) : number(text);
  Formula address = read_register(text.word());
  if (text.accept(',')) {
    if (text.accept('#'); text.accept(':')) {
      // The register has a symbol's page, and this is its place there.
      constexpr std::int64_t within_page = 0xfff;
      if (text.word() != "lo12") throw BadOperand{"its syntax is unknown"};
      text.expect(':');
      address = address.apply(Op::add, text.sum().apply(Op::bit_and, Formula::constant(within_page)));
    } else {
      address = address.apply(Op::add, text.is_at_letter() ? index(text) : text.sum());
    }
  }
  text.expect(']');
  return address.load(text.size());
}

}  // namespace

std::vector<ValuePlace> parse_marker_operands(std::string_view text, const SymbolLookup& find_symbol) {
  return read_marker_operands(text, find_symbol, operand);
}

}  // namespace spile::arm64
