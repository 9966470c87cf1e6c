#include "compiler/debuginfo/model/marker_operand.hpp"

#include <fmt/core.h>

#include <array>

#include "compiler/debuginfo/model/x86_64/convention.hpp"

namespace spile::x86_64 {
namespace {

using namespace debuginfo;
using ir::Op;

// Gives the value that a register's name stands for, zero-extended.
Formula read_register(std::string_view name) {
  constexpr std::array<std::string_view, 8> classic{"ax", "dx", "cx", "bx", "si", "di", "bp", "sp"};
  constexpr std::size_t count = 16;
  for (std::size_t number = 0; number < count; ++number) {
    Formula whole = Formula::in_register(static_cast<ir::Register>(number));
    const bool is_classic = number < classic.size();
    const std::string stem = is_classic ? std::string(classic[number]) : fmt::format("r{}", number);
    const bool has_halves = stem.ends_with('x');
    if (name == (is_classic ? 'r' + stem : stem)) return whole;
    if (name == (is_classic ? 'e' + stem : stem + 'd')) return widen(whole, 4, false);
    if (name == (is_classic ? stem : stem + 'w')) return widen(whole, 2, false);
    if (name == (has_halves ? stem.substr(0, 1) : stem) + (is_classic ? 'l' : 'b'))
      return widen(whole, 1, false);
    if (has_halves && name == stem.substr(0, 1) + 'h')
      return widen(whole.apply(Op::shift_right_unsigned, Formula::constant(8)), 1, false);
  }
  throw BadOperand{fmt::format("BPF cannot read the register %{}", name)};
}

// displacement(base, index, scale), of which any part may be left out.
Formula address(OperandReader& text) {
  Formula total = text.is_at('(') ? Formula::constant(0) : text.sum();
  if (!text.accept('(')) return total;
  bool is_narrow = false;
  if (text.accept('%')) {
    const std::string base = text.word();
    is_narrow = base.starts_with('e');
    // The assembler makes `symbol(%rip)` reach the symbol itself.
    if (base != "rip") total = total.apply(Op::add, read_register(base));
  }
  if (text.accept(',')) {
    text.expect('%');
    Formula index = read_register(text.word());
    if (text.accept(',')) index = index.apply(Op::multiply, text.term());
    total = total.apply(Op::add, index);
  }
  text.expect(')');
  return is_narrow ? widen(total, 4, false) : total;
}

Formula operand(OperandReader& text) {
  if (text.accept('$')) return text.sum();
  return text.accept('%') ? read_register(text.word()) : address(text).load(text.size());
}

}  // namespace

std::vector<ValuePlace> parse_marker_operands(std::string_view text, const SymbolLookup& find_symbol) {
  return read_marker_operands(text, find_symbol, operand);
}

}  // namespace spile::x86_64
