// Puts formatted text into a buffer of the C's, which may be longer than any string of the script's.
#pragma once

#include "compiler/lifting/code.hpp"

namespace spile::lifting {

class TextBuilder {
 public:
  // It writes at most `room` characters.
  TextBuilder(Code& code, Number buffer, Number room) : code_(code), buffer_(buffer), room_(room) {}

  // Neighbours that are sure to fit one string are formatted together. `longest` must fit one.
  void add(const ir::FormatPiece& piece, const Code::Operands& arguments, std::size_t longest);
  void add_literal(std::string_view text);
  void add_memory(Number address, Number count);
  void add_filler(Number byte, Number count);

  // Gives the length that the whole text has, whatever the room.
  Number finish();
  // If nothing has had to go into the buffer, this prints the text without it, and gives true.
  bool print_directly(ir::Stream stream);

 private:
  void write_waiting();
  // `write` gets the address, and how much of the count fits there.
  void append(Number count, const std::function<void(Number, Number)>& write);

  Code& code_;
  Number buffer_, room_, length_ = 0;
  bool has_written_ = false;
  ir::Format waiting_;
  Code::Operands waiting_arguments_;
  std::size_t longest_waiting_ = 0;
};

}  // namespace spile::lifting
