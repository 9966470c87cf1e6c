#include "compiler/semantics/program/format.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace spile::semantics {
namespace {

using ir::FormatPiece;

constexpr std::string_view conversions = "bcdimMopsuxX";
constexpr std::int32_t largest_size = 1 << 24;  // far beyond what any executor pads to

bool take(std::string_view& rest, char wanted) {
  if (!rest.starts_with(wanted)) return false;
  rest.remove_prefix(1);
  return true;
}

bool take_flag(std::string_view& rest, FormatPiece& piece) {
  if (take(rest, '-')) return piece.left = true;
  if (take(rest, '+')) return piece.plus = true;
  if (take(rest, ' ')) return piece.space = true;
  if (take(rest, '#')) return piece.alternate = true;
  return false;
}

std::int32_t take_size(std::string_view& rest) {
  if (take(rest, '*')) return FormatPiece::from_argument;
  std::int32_t size = 0;
  for (; !rest.empty() && rest[0] >= '0' && rest[0] <= '9'; rest.remove_prefix(1)) {
    size = std::min(size * 10 + (rest[0] - '0'), largest_size);
  }
  return size;
}

const char* advice_for(char conversion) {
  if (std::string_view("feg").find(conversion) != std::string_view::npos)
    return "; numbers are integers, so write %d, or %s with fp_to_string(VALUE, DIGITS)";
  if (conversion == 'z' || conversion == 'h')
    return "; every number has 64 bits, so plain %d, %u or %x will do";
  return "";
}

// Reads what follows a `%`.
bool take_conversion(std::string_view& rest, FormatPiece& piece) {
  // After another flag, SystemTap takes a 0 as part of the width: "%#08x" pads with spaces.
  piece.zero = take(rest, '0');
  while (take_flag(rest, piece)) {
  }
  piece.width = take_size(rest);
  if (piece.width == 0) piece.width = FormatPiece::unspecified;
  if (take(rest, '.')) piece.precision = take_size(rest);
  if (take(rest, 'l')) take(rest, 'l');
  if (rest.empty()) return false;
  piece.conversion = rest[0] == 'i' ? 'd' : rest[0];
  rest.remove_prefix(1);
  return conversions.find(piece.conversion) != std::string_view::npos;
}

}  // namespace

ParsedFormat parse_format(std::string_view text) {
  ParsedFormat format;
  FormatPiece piece;
  for (std::string_view rest = text.substr(0, text.find('\0')); !rest.empty();) {
    const std::string_view start = rest;
    rest.remove_prefix(1);
    if (start[0] != '%' || take(rest, '%')) {
      piece.text += start[0];
    } else if (take_conversion(rest, piece)) {
      format.pieces.push_back(std::move(piece));
      piece = {};
    } else {
      return {{},
              fmt::format("invalid or missing conversion specifier in '{}'{}",
                          start.substr(0, start.size() - rest.size()), advice_for(piece.conversion))};
    }
  }
  if (!piece.text.empty()) format.pieces.push_back(std::move(piece));
  return format;
}

std::vector<ir::Type> argument_types(const ir::Format& format) {
  std::vector<ir::Type> types;
  for (const FormatPiece& piece : format) {
    if (piece.conversion == 0) continue;
    if (piece.width == FormatPiece::from_argument) types.push_back(ir::Type::integer);
    if (piece.precision == FormatPiece::from_argument) types.push_back(ir::Type::integer);
    types.push_back(piece.conversion == 's' ? ir::Type::string : ir::Type::integer);
  }
  return types;
}

}  // namespace spile::semantics
