#include "compiler/lifting/kernel_format.hpp"

#include <fmt/core.h>

#include <cctype>
#include <charconv>

#include "compiler/lifting/refusal.hpp"
#include "platform/base/text.hpp"

namespace spile::lifting {
namespace {

class Parser {
 public:
  explicit Parser(std::string_view format) : format_(format), rest_(format) {}

  std::vector<KernelPiece> run() {
    std::vector<KernelPiece> pieces(1);
    while (!rest_.empty()) {
      if (take("%%")) {
        pieces.back().text += '%';
      } else if (take("%")) {
        read_conversion(pieces.back());
        pieces.emplace_back();
      } else {
        pieces.back().text += next();
      }
    }
    return pieces;
  }

 private:
  [[noreturn]] void give_up() const {
    refuse(fmt::format("has a conversion that stap does not know in {:?}", format_));
  }

  bool take(std::string_view start) {
    const bool is_there = rest_.starts_with(start);
    if (is_there) rest_.remove_prefix(start.size());
    return is_there;
  }

  char next() {
    if (rest_.empty()) give_up();
    const char letter = rest_[0];
    rest_.remove_prefix(1);
    return letter;
  }

  std::int32_t read_size() {
    if (take("*")) return KernelPiece::from_argument;
    // The kernel keeps a precision in 16 bits.
    std::int16_t size = KernelPiece::unspecified;
    if (rest_.empty() || std::isdigit(static_cast<unsigned char>(rest_[0])) == 0) return size;
    const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), size);
    if (error != std::errc()) give_up();
    rest_.remove_prefix(end - rest_.begin());
    return size;
  }

  unsigned read_bits() {
    if (take("hh")) return 8;
    if (take("h")) return 16;
    return take("ll") || take("l") || take("L") || take("z") || take("t") ? 64 : 32;
  }

  void read_conversion(KernelPiece& piece) {
    const std::string_view flags = rest_.substr(0, rest_.find_first_not_of("-0+ #"));
    take(flags);
    piece.left = contains(flags, "-");
    piece.zero = contains(flags, "0");
    piece.plus = contains(flags, "+");
    piece.space = contains(flags, " ");
    piece.alternate = contains(flags, "#");
    piece.width = read_size();
    if (take(".")) {
      piece.precision = read_size();
      if (piece.precision == KernelPiece::unspecified) give_up();
    }
    piece.bits = read_bits();
    piece.conversion = take("i") ? 'd' : next();
    if (!contains("duoxXcsp", {&piece.conversion, 1})) give_up();
    while (piece.conversion == 'p' && !rest_.empty() &&
           std::isalnum(static_cast<unsigned char>(rest_[0])) != 0)
      piece.extension += next();
  }

  std::string_view format_, rest_;
};

}  // namespace

std::vector<KernelPiece> parse_kernel_format(std::string_view format) { return Parser(format).run(); }

}  // namespace spile::lifting
