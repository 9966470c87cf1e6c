#include "compiler/lifting/formatting.hpp"

#include <algorithm>
#include <climits>
#include <utility>

#include "compiler/lifting/address_formats.hpp"
#include "compiler/lifting/kernel_format.hpp"
#include "compiler/lifting/text_builder.hpp"

namespace spile::lifting {
namespace {

using ir::FormatPiece;

constexpr std::size_t longest_number = 24;    // 22 octal digits, a prefix and a sign
constexpr std::int64_t longest_print = 4080;  // as in a module
constexpr std::int64_t page_size = 4096, largest_error_code = 4095;
constexpr unsigned int_bits = 32;

// A conversion's width and precision, whether the format or the arguments give them.
struct Field {
  Number width, is_left;
  std::optional<Number> precision;
};

class Formatter : Memory {
 public:
  Formatter(const Piece& piece, const FormatCall& call, TextBuilder& text)
      : Memory{piece}, call_(call), text_(text), next_argument_(call.format + 1) {}

  void run() {
    const std::optional<std::string> format =
        constant_text(unit.bitcode, LLVMGetOperand(call_.call, call_.format));
    if (!format) refuse("has a format that is not a constant");
    if (longest_string() < longest_address_text) refuse("formats text under a very small MAXSTRINGLEN");
    for (KernelPiece& piece : parse_kernel_format(*format)) {
      text_.add_literal(std::exchange(piece.text, {}));
      if (piece.conversion != 0) convert(piece);
    }
  }

 private:
  [[nodiscard]] std::size_t longest_string() const { return code.limits().max_string_length - 1; }

  LLVMValueRef take_argument(unsigned bits) {
    if (next_argument_ == LLVMGetNumArgOperands(call_.call)) refuse("gives a format too few values");
    LLVMValueRef argument = LLVMGetOperand(call_.call, next_argument_++);
    // A module would print whatever the rest of the register holds.
    if (bits_of(argument) < bits && LLVMIsConstant(argument) == 0)
      refuse("gives a format a value that is narrower than its conversion");
    return argument;
  }

  Number take_number(unsigned bits) { return cut_to(bits, value_of(take_argument(bits))); }

  Field take_field(const KernelPiece& piece) {
    Field field{std::max(piece.width, 0), piece.left};
    if (piece.width == FormatPiece::from_argument) {
      const Number given = extend_sign(int_bits, take_number(int_bits)),
                   is_negative = less_with_sign(given, 0);
      field = {choose(is_negative, 0 - given, given), is_negative | piece.left};
    }
    if (piece.precision == FormatPiece::from_argument) {
      const Number given = take_number(int_bits);
      field.precision = choose(given > INT_MAX, 0, smaller(given, SHRT_MAX));
    } else if (piece.precision != FormatPiece::unspecified) {
      field.precision = piece.precision;
    }
    return field;
  }

  void convert(const KernelPiece& piece) {
    const Field field = take_field(piece);
    if (piece.conversion == 's') return add_string(field, take_argument(word_bits));
    if (piece.conversion == 'p') return add_pointer(piece, field, take_argument(word_bits));
    if (piece.conversion == 'c') {
      const Number character = take_number(byte_bits);
      return add_padded(field, 1, [&] { text_.add_filler(character, 1); });
    }
    const Number value = take_number(piece.bits);
    add_number(piece, field, piece.conversion == 'd' ? extend_sign(piece.bits, value) : value);
  }

  void add_padded(const Field& field, Number length, const Code::Action& add) {
    const Number padding = field.width.known() == 0 ? 0 : excess(field.width, length);
    text_.add_filler(' ', choose(field.is_left, 0, padding));
    add();
    text_.add_filler(' ', choose(field.is_left, padding, 0));
  }

  // The script's numbers look like the kernel's, except that a zero in octal has a prefix too.
  void add_number(FormatPiece piece, const Field& field, Number value) {
    const auto at_most = [&](Number size) {
      return size.known() ? static_cast<std::size_t>(*size.known()) : longest_string();
    };
    const Number longest = choose(field.width < field.precision.value_or(0) + longest_number,
                                  field.precision.value_or(0) + longest_number, field.width);
    if (longest.known() > std::int64_t(longest_string())) refuse("formats a number wider than MAXSTRINGLEN");
    code.raise_if(longest > longest_string(), "embedded C formats a number wider than MAXSTRINGLEN");
    Code::Operands arguments;
    if (piece.width == FormatPiece::from_argument) arguments.push_back(field.width);
    if (piece.precision == FormatPiece::from_argument) arguments.push_back(*field.precision);
    arguments.push_back(value);
    const Number is_bare_zero = piece.conversion == 'o' && piece.alternate ? value == 0 : 0;
    if (piece.width != FormatPiece::from_argument && is_bare_zero.known() == 0)
      return text_.add(piece, arguments, at_most(longest));

    const ir::Operand text = code.variable(code.string(""));
    const auto write = [&](bool is_left) {
      FormatPiece chosen = piece;
      chosen.left = is_left;
      FormatPiece bare = chosen;
      bare.alternate = false;
      code.when(
          is_bare_zero, [&] { code.set(text, code.format({bare}, arguments)); },
          [&] { code.set(text, code.format({chosen}, arguments)); });
    };
    code.when(field.is_left, [&] { write(true); }, [&] { write(false); });
    text_.add({.conversion = 's'}, {text}, at_most(longest));
  }

  // The kernel prints "(null)" or "(efault)" for such a pointer, and does not follow it.
  [[nodiscard]] Number is_plainly_bad(LLVMValueRef pointer) const {
    return is_own(pointer) ? 0 : value_of(pointer) + largest_error_code < page_size + largest_error_code;
  }

  void add_string(const Field& field, LLVMValueRef pointer) {
    const Number address = code.integer_variable(value_of(pointer));
    code.when(is_plainly_bad(pointer), [&] {
      code.set(address,
               choose(address, address_of(unit.data.text("(efault)")), address_of(unit.data.text("(null)"))));
    });
    const Number length = code.text_length(address, field.precision.value_or(INT_MAX));
    add_padded(field, length, [&] { text_.add_memory(address, length); });
  }

  void add_pointer(const KernelPiece& piece, Field field, LLVMValueRef pointer) {
    FormatPiece number = piece;
    number.conversion = 'x';
    if (piece.extension.empty() && call_.shows_pointers) {
      number.alternate = true;
      return add_number(number, field, value_of(pointer));
    }
    if (piece.extension == "x") {
      if (piece.width == FormatPiece::unspecified) {
        number.zero = true;
        field.width = number.width = 2 * word_bytes;
      }
      return add_number(number, field, value_of(pointer));
    }
    if (field.precision) refuse("gives a pointer's conversion a precision");
    const Number address = value_of(pointer);
    const ir::Operand text = code.variable(code.string("(efault)"));
    code.when(
        is_plainly_bad(pointer),
        [&] { code.when(address == 0, [&] { code.set(text, code.string("(null)")); }); },
        [&] { code.set(text, format_address(code, piece.extension, address)); });
    add_padded(field, code.number(ir::Op::length, {text}),
               [&] { text_.add({.conversion = 's'}, {text}, longest_address_text); });
  }

  const FormatCall& call_;
  TextBuilder& text_;
  unsigned next_argument_;
};

}  // namespace

Number format_into(const Piece& piece, const Destination& to, Number size, const FormatCall& call) {
  Code& code = piece.code;
  const Number room = excess(smaller(size, to.space), 1);
  TextBuilder text(code, to.address, room);
  Formatter(piece, call, text).run();
  const Number length = text.finish();
  // A size that is too large does no harm until the text is too.
  code.when(size > to.space, [&] { code.raise_if(length + 1 > to.space, overrun_message); });
  code.when(size != 0,
            [&] { code.effect(ir::Op::store_own, {to.address + smaller(length, room), Number(0)}, 0, 1); });
  return length;
}

void print_formatted(const Piece& piece, ir::Stream stream, const FormatCall& call) {
  Code& code = piece.code;
  const Memory memory{piece};
  const Number buffer = memory.address_of(memory.local(LLVMGetCalledValue(call.call), longest_print + 1));
  TextBuilder text(code, buffer, longest_print);
  Formatter(piece, call, text).run();
  if (text.print_directly(stream)) return;
  code.effect(ir::Op::store_own, {buffer + smaller(text.finish(), longest_print), Number(0)}, 0, 1);
  const Number rest = code.integer_variable(buffer);
  const std::int64_t longest_string = code.limits().max_string_length - 1;
  code.repeat_while([&] {
    const ir::Operand part = code.load_string(rest, longest_string);
    code.print(stream, {{.conversion = 's'}}, {part});
    code.set(rest, rest + code.number(ir::Op::length, {part}));
    return code.number(ir::Op::load_own, {rest}, 0, 1);
  });
}

}  // namespace spile::lifting
