#include "compiler/lifting/text_builder.hpp"

#include <utility>

namespace spile::lifting {

using ir::Op;

void TextBuilder::add(const ir::FormatPiece& piece, const Code::Operands& arguments, std::size_t longest) {
  if (longest_waiting_ + longest >= code_.limits().max_string_length) write_waiting();
  waiting_.push_back(piece);
  waiting_arguments_.insert(waiting_arguments_.end(), arguments.begin(), arguments.end());
  longest_waiting_ += longest;
}

void TextBuilder::add_literal(std::string_view text) {
  while (!text.empty()) {
    const std::string_view part = text.substr(0, code_.limits().max_string_length - 1);
    add({std::string(part)}, {}, part.size());
    text.remove_prefix(part.size());
  }
}

void TextBuilder::add_memory(Number address, Number count) {
  write_waiting();
  append(count, [&](Number to, Number fitting) {
    code_.effect(Op::copy_to_own, {to, address, fitting}, static_cast<std::uint32_t>(ir::Space::either));
  });
}

void TextBuilder::add_filler(Number byte, Number count) {
  if (count.known() == 0) return;
  write_waiting();
  append(count, [&](Number to, Number fitting) { code_.effect(Op::fill_own, {to, byte, fitting}); });
}

Number TextBuilder::finish() {
  write_waiting();
  return length_;
}

bool TextBuilder::print_directly(ir::Stream stream) {
  if (!has_written_) code_.print(stream, waiting_, waiting_arguments_);
  return !has_written_;
}

void TextBuilder::write_waiting() {
  if (waiting_.empty()) return;
  const ir::Operand text = code_.format(std::exchange(waiting_, {}), std::exchange(waiting_arguments_, {}));
  longest_waiting_ = 0;
  append(code_.number(Op::length, {text}),
         [&](Number to, Number fitting) { code_.effect(Op::string_to_own, {to, text, fitting}); });
}

void TextBuilder::append(Number count, const std::function<void(Number, Number)>& write) {
  const Number written = length_.known() == 0 ? 0 : smaller(length_, room_);
  write(buffer_ + written, smaller(count, room_ - written));
  length_ = length_ + count;
  has_written_ = true;
}

}  // namespace spile::lifting
