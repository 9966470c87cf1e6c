#include "runtime/host/interpreter/format.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <stdexcept>
#include <string_view>

namespace spile::host {
namespace {

using ir::FormatPiece;

constexpr int widest = 8192;  // SystemTap's print buffer, to which it cuts widths and precisions

class Arguments {
 public:
  explicit Arguments(std::span<const Value> values) : values_(values) {}

  template <typename Wanted>
  const Wanted& next() {
    const Wanted* value = used_ < values_.size() ? std::get_if<Wanted>(&values_[used_++]) : nullptr;
    if (value == nullptr) throw std::runtime_error("a format does not match its values");
    return *value;
  }

  // A width or precision. One from `*` is cut to 32 bits, and a negative one means 0.
  int size(std::int32_t declared) {
    if (declared == FormatPiece::unspecified) return declared;
    if (declared == FormatPiece::from_argument) declared = static_cast<std::int32_t>(next<std::int64_t>());
    return std::clamp(declared, 0, widest);
  }

 private:
  std::span<const Value> values_;
  std::size_t used_ = 0;
};

struct Field {
  const FormatPiece& piece;
  int width;
  int precision;
};

std::size_t shortfall(int wanted, std::size_t length) {
  return std::max(wanted - static_cast<std::int64_t>(length), std::int64_t{0});
}

void put_padded(const Field& field, std::string_view text, char filler, std::string& out) {
  const std::size_t padding = shortfall(field.width, text.size());
  if (!field.piece.left) out.append(padding, filler);
  out += text;
  if (field.piece.left) out.append(padding, filler);
}

// Unlike in C, zero gets its prefix and its digit like any other number.
std::string_view number_prefix(const FormatPiece& piece, std::int64_t number) {
  switch (piece.conversion) {
    case 'd': return number < 0 ? "-" : piece.plus ? "+" : piece.space ? " " : "";
    case 'o': return piece.alternate ? "0" : "";
    case 'x': return piece.alternate ? "0x" : "";
    case 'X': return piece.alternate ? "0X" : "";
    case 'p': return "0x";
    default: return "";
  }
}

void put_number(const Field& field, std::int64_t number, std::string& out) {
  const char conversion = field.piece.conversion;
  const int base = conversion == 'd' || conversion == 'u' ? 10 : conversion == 'o' ? 8 : 16;
  auto magnitude = static_cast<std::uint64_t>(number);
  if (conversion == 'd' && number < 0) magnitude = -magnitude;

  std::array<char, 22> digits{};
  char* const end = std::to_chars(digits.begin(), digits.end(), magnitude, base).ptr;
  if (conversion == 'X')
    std::transform(digits.begin(), end, digits.begin(), [](char c) { return c >= 'a' ? c - 'a' + 'A' : c; });
  const std::size_t digit_count = end - digits.begin();

  const std::string_view prefix = number_prefix(field.piece, number);
  const std::size_t zeros = shortfall(field.precision, digit_count);
  const std::size_t padding = shortfall(field.width, prefix.size() + zeros + digit_count);
  const bool pad_with_zeros = field.piece.zero && !field.piece.left;  // even with a precision

  if (!field.piece.left && !pad_with_zeros) out.append(padding, ' ');
  out += prefix;
  out.append(zeros + (pad_with_zeros ? padding : 0), '0');
  out.append(digits.data(), digit_count);
  if (field.piece.left) out.append(padding, ' ');
}

std::string escaped(unsigned char byte) {
  if (byte >= '\a' && byte <= '\r') return {'\\', "abtnvfr"[byte - '\a']};
  if (byte == '\'' || byte == '\\') return {'\\', static_cast<char>(byte)};
  if (byte >= ' ' && byte <= '~') return {static_cast<char>(byte)};
  const auto octal = [byte](int shift) { return static_cast<char>('0' + (byte >> shift & 7)); };
  return {'\\', octal(6), octal(3), octal(0)};
}

void put_character(const Field& field, std::int64_t number, std::string& out) {
  const auto byte = static_cast<unsigned char>(number);
  put_padded(field, field.piece.alternate ? escaped(byte) : std::string{static_cast<char>(byte)}, ' ', out);
}

// The 0 flag does not change the padding: it adds a terminating NUL.
void put_string(const Field& field, std::string_view text, std::string& out) {
  put_padded(field, field.precision < 0 ? text : text.substr(0, field.precision), ' ', out);
  if (field.piece.zero) out += '\0';
}

// The precision, or else the width, gives the number of bytes. Any but 1, 2 and 4 means 8.
void put_binary(const Field& field, std::int64_t number, std::string& out) {
  int size = field.precision < 0 ? field.width : field.precision;
  if (size != 1 && size != 2 && size != 4) size = 8;
  put_padded(field, std::string_view(reinterpret_cast<const char*>(&number), size), '\0', out);
}

}  // namespace

void format_values(const ir::Format& format, std::span<const Value> values, std::string& out) {
  Arguments arguments(values);
  for (const FormatPiece& piece : format) {
    out += piece.text;
    if (piece.conversion == 0) continue;
    const Field field{piece, arguments.size(piece.width), arguments.size(piece.precision)};
    switch (piece.conversion) {
      case 's': put_string(field, arguments.next<std::string>(), out); break;
      case 'c': put_character(field, arguments.next<std::int64_t>(), out); break;
      case 'b': put_binary(field, arguments.next<std::int64_t>(), out); break;
      default: put_number(field, arguments.next<std::int64_t>(), out);
    }
  }
}

}  // namespace spile::host
