#include "compiler/debuginfo/model/marker_operand.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>

namespace spile::debuginfo {

using ir::Op;

Formula widen(const Formula& value, int bytes, bool is_signed) {
  if (bytes == 8) return value;
  const Formula spare = Formula::constant(64 - 8 * bytes);
  return value.apply(Op::shift_left, spare)
      .apply(is_signed ? Op::shift_right : Op::shift_right_unsigned, spare);
}

OperandReader::OperandReader(std::string_view text, const SymbolLookup& find_symbol)
    : rest_(text), find_symbol_(find_symbol) {
  const std::size_t at = rest_.find('@');
  if (at == std::string_view::npos || rest_.find_first_not_of("-0123456789f") != at) return;
  is_signed_ = accept('-');
  size_ = static_cast<int>(std::strtol(word().c_str(), nullptr, 10));
  expect('@');
  if (size_ != 1 && size_ != 2 && size_ != 4 && size_ != 8) throw BadOperand{"its size is not 1, 2, 4 or 8"};
}

bool OperandReader::is_at_letter() const {
  return !rest_.empty() && std::isalpha(static_cast<unsigned char>(rest_[0])) != 0;
}

bool OperandReader::accept(char wanted) {
  if (!rest_.starts_with(wanted)) return false;
  rest_.remove_prefix(1);
  return true;
}

void OperandReader::expect(char wanted) {
  if (!accept(wanted)) throw BadOperand{"its syntax is unknown"};
}

std::string OperandReader::word() {
  std::size_t length = 0;
  while (length < rest_.size() && (std::isalnum(static_cast<unsigned char>(rest_[length])) != 0 ||
                                   rest_[length] == '_' || rest_[length] == '.'))
    ++length;
  if (length == 0) throw BadOperand{"its syntax is unknown"};
  std::string found(rest_.substr(0, length));
  rest_.remove_prefix(length);
  return found;
}

Formula OperandReader::term() {
  const std::string text = word();
  if (std::isdigit(static_cast<unsigned char>(text[0])) != 0)
    return Formula::constant(static_cast<std::int64_t>(std::strtoull(text.c_str(), nullptr, 0)));
  const std::optional<Address> symbol = find_symbol_(text);
  if (!symbol) throw BadOperand{fmt::format("no single symbol {} is in the file", text)};
  return Formula::address(*symbol);
}

Formula OperandReader::sum() {
  Formula total = accept('-') ? Formula::constant(0).apply(Op::subtract, term()) : term();
  while (rest_.starts_with('+') || rest_.starts_with('-')) {
    const Op op = accept('+') ? Op::add : (expect('-'), Op::subtract);
    total = total.apply(op, term());
  }
  return total;
}

Formula OperandReader::finish(const Formula& value) const {
  if (!rest_.empty()) throw BadOperand{"its syntax is unknown"};
  return widen(value, size_, is_signed_);
}

std::vector<ValuePlace> read_marker_operands(std::string_view text, const SymbolLookup& find_symbol,
                                             Formula (*read)(OperandReader&)) {
  // Some compilers put spaces within an address.
  std::vector<std::string> operands(1);
  for (const char letter : text) {
    if (letter != ' ') {
      operands.back() += letter;
    } else if (!operands.back().empty() && !operands.back().ends_with(',') &&
               std::ranges::count(operands.back(), '[') == std::ranges::count(operands.back(), ']')) {
      operands.emplace_back();
    }
  }
  if (operands.back().empty()) operands.pop_back();

  std::vector<ValuePlace> locations;
  for (const std::string& operand : operands) {
    try {
      OperandReader reader(operand, find_symbol);
      locations.push_back(ValuePlace::of_value(reader.finish(read(reader))));
    } catch (const BadOperand& bad) {
      locations.push_back(ValuePlace::missing(fmt::format("it is \"{}\", and {}", operand, bad.why)));
    }
  }
  return locations;
}

}  // namespace spile::debuginfo
