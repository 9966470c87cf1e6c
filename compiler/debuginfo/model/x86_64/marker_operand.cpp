#include "compiler/debuginfo/model/x86_64/convention.hpp"

#include <fmt/core.h>

#include <array>
#include <cctype>
#include <cstdlib>
#include <string>

namespace spile::x86_64 {
namespace {

using debuginfo::Formula;
using debuginfo::SymbolLookup;
using ir::Op;

struct BadOperand {
  std::string why;
};

// Keeps the low `bytes` of a value, and fills the rest with zeros or with their sign.
Formula widen(const Formula& value, int bytes, bool is_signed) {
  if (bytes == 8) return value;
  const Formula spare = Formula::constant(64 - 8 * bytes);
  return value.apply(Op::shift_left, spare)
      .apply(is_signed ? Op::shift_right : Op::shift_right_unsigned, spare);
}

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

class OperandParser {
 public:
  OperandParser(std::string_view text, const SymbolLookup& find_symbol)
      : rest_(text), find_symbol_(find_symbol) {}

  Formula parse() {
    int size = 8;
    bool is_signed = false;
    const std::size_t at = rest_.find('@');
    if (at != std::string_view::npos && rest_.find_first_not_of("-0123456789f") == at) {
      is_signed = accept('-');
      size = static_cast<int>(std::strtol(word().c_str(), nullptr, 10));
      expect('@');
      if (size != 1 && size != 2 && size != 4 && size != 8) throw BadOperand{"its size is not 1, 2, 4 or 8"};
    }
    const Formula value = accept('$') ? sum() : accept('%') ? read_register(word()) : address().load(size);
    if (!rest_.empty()) throw BadOperand{"its syntax is unknown"};
    return widen(value, size, is_signed);
  }

 private:
  bool accept(char wanted) {
    if (!rest_.starts_with(wanted)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void expect(char wanted) {
    if (!accept(wanted)) throw BadOperand{"its syntax is unknown"};
  }

  std::string word() {
    std::size_t length = 0;
    while (length < rest_.size() && (std::isalnum(static_cast<unsigned char>(rest_[length])) != 0 ||
                                     rest_[length] == '_' || rest_[length] == '.'))
      ++length;
    if (length == 0) throw BadOperand{"its syntax is unknown"};
    std::string found(rest_.substr(0, length));
    rest_.remove_prefix(length);
    return found;
  }

  Formula term() {
    const std::string text = word();
    if (std::isdigit(static_cast<unsigned char>(text[0])) != 0)
      return Formula::constant(static_cast<std::int64_t>(std::strtoull(text.c_str(), nullptr, 0)));
    const std::optional<debuginfo::Address> symbol = find_symbol_(text);
    if (!symbol) throw BadOperand{fmt::format("no single symbol {} is in the file", text)};
    return Formula::address(*symbol);
  }

  Formula sum() {
    Formula total = accept('-') ? Formula::constant(0).apply(Op::subtract, term()) : term();
    while (rest_.starts_with('+') || rest_.starts_with('-')) {
      const Op op = accept('+') ? Op::add : (expect('-'), Op::subtract);
      total = total.apply(op, term());
    }
    return total;
  }

  // displacement(base, index, scale), of which any part may be left out.
  Formula address() {
    Formula total = rest_.starts_with('(') ? Formula::constant(0) : sum();
    if (!accept('(')) return total;
    bool is_narrow = false;
    if (accept('%')) {
      const std::string base = word();
      is_narrow = base.starts_with('e');
      // The assembler makes `symbol(%rip)` reach the symbol itself.
      if (base != "rip") total = total.apply(Op::add, read_register(base));
    }
    if (accept(',')) {
      expect('%');
      Formula index = read_register(word());
      if (accept(',')) index = index.apply(Op::multiply, term());
      total = total.apply(Op::add, index);
    }
    expect(')');
    return is_narrow ? widen(total, 4, false) : total;
  }

  std::string_view rest_;
  const SymbolLookup& find_symbol_;
};

}  // namespace

std::vector<debuginfo::ValuePlace> parse_marker_operands(std::string_view text,
                                                         const SymbolLookup& find_symbol) {
  // Some compilers put spaces after the commas of an address.
  std::vector<std::string> operands(1);
  for (const char letter : text) {
    if (letter != ' ') {
      operands.back() += letter;
    } else if (!operands.back().empty() && !operands.back().ends_with(',')) {
      operands.emplace_back();
    }
  }
  if (operands.back().empty()) operands.pop_back();

  std::vector<debuginfo::ValuePlace> locations;
  for (const std::string& operand : operands) {
    try {
      locations.push_back(debuginfo::ValuePlace::of_value(OperandParser(operand, find_symbol).parse()));
    } catch (const BadOperand& bad) {
      locations.push_back(
          debuginfo::ValuePlace::missing(fmt::format("it is \"{}\", and {}", operand, bad.why)));
    }
  }
  return locations;
}

}  // namespace spile::x86_64
