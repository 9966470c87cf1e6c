// What the operands in a marker's note have in common on every processor.
#pragma once

#include <string>

#include "compiler/debuginfo/model/convention.hpp"

namespace spile::debuginfo {

struct BadOperand {
  std::string why;
};

// Keeps the low `bytes` of a value, and fills the rest with zeros or with their sign.
Formula widen(const Formula& value, int bytes, bool is_signed);

// Reads one operand, after its size. Its members throw BadOperand.
class OperandReader {
 public:
  OperandReader(std::string_view text, const SymbolLookup& find_symbol);

  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] bool is_at(char wanted) const { return rest_.starts_with(wanted); }
  [[nodiscard]] bool is_at_letter() const;
  bool accept(char wanted);
  void expect(char wanted);
  std::string word();
  Formula term();  // a number or a symbol
  Formula sum();
  // Gives the value that was read, at the operand's size.
  [[nodiscard]] Formula finish(const Formula& value) const;

 private:
  std::string_view rest_;
  const SymbolLookup& find_symbol_;
  int size_ = 8;
  bool is_signed_ = false;
};

// `read` takes one operand in the syntax of the processor's assembler.
std::vector<ValuePlace> read_marker_operands(std::string_view text, const SymbolLookup& find_symbol,
                                             Formula (*read)(OperandReader&));

}  // namespace spile::debuginfo
