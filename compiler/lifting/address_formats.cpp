#include "compiler/lifting/address_formats.hpp"

#include <fmt/core.h>
#include <netinet/in.h>

#include <algorithm>
#include <bit>

#include "compiler/lifting/bits.hpp"
#include "compiler/lifting/refusal.hpp"

namespace spile::lifting {
namespace {

using Bytes = std::vector<Number>;

struct AddressWriter {
  Code& code;
  std::string_view extension;

  [[nodiscard]] ir::Operand write(Number pointer) const {
    if (is("I4", "hnbl") || is("i4", "hnbl")) return ip4(pointer, has('h') || has('l'));
    if (is("I6", "c") || is("i6", "")) return ip6(pointer);
    if (is("IS", "pc") || is("iS", "p")) return socket_address(pointer);
    if (is("M", "FR") || is("m", "R")) return hardware_address(pointer);
    if (is("U", "bBlL")) return uuid(pointer);
    refuse(fmt::format("formats with %p{}", extension));
  }

 private:
  // Whether the extension is this name, and then some of these options. Only a socket's address takes two.
  [[nodiscard]] bool is(std::string_view name, std::string_view options) const {
    return extension.starts_with(name) &&
           extension.find_first_not_of(options, name.size()) == std::string_view::npos &&
           (name.ends_with('S') || extension.size() <= name.size() + 1);
  }
  [[nodiscard]] bool has(char option) const { return extension.find(option, 1) != std::string_view::npos; }
  [[nodiscard]] bool is_contiguous() const { return extension[0] == 'i'; }

  [[nodiscard]] Bytes load_bytes(Number pointer, unsigned count) const {
    Bytes bytes;
    while (bytes.size() < count) {
      const unsigned size = std::min(std::bit_floor<unsigned>(count - bytes.size()), word_bytes);
      const Number word = code.load(pointer + bytes.size(), size);
      for (unsigned index = 0; index < size; ++index)
        bytes.push_back(cut_to(byte_bits, word >> index * byte_bits));
    }
    return bytes;
  }

  [[nodiscard]] Number load_big_endian_short(Number pointer) const {
    return swap_bytes(16, code.load(pointer, 2));
  }

  // Each `.` of the pattern stands for a byte.
  [[nodiscard]] ir::Operand in_hex(const Bytes& bytes, std::string_view pattern,
                                   char conversion = 'x') const {
    ir::Format format;
    for (std::size_t end = 0; (end = pattern.find('.')) != std::string_view::npos;
         pattern.remove_prefix(end + 1))
      format.push_back(
          {.text = std::string(pattern.substr(0, end)), .conversion = conversion, .precision = 2});
    return code.format(format, {bytes.begin(), bytes.end()});
  }

  [[nodiscard]] ir::Operand ip4(Number pointer, bool is_reversed = false) const {
    Bytes bytes = load_bytes(pointer, sizeof(in_addr));
    if (is_reversed) std::ranges::reverse(bytes);
    ir::Format format(bytes.size(), {.text = ".", .conversion = 'u', .precision = is_contiguous() ? 3 : 1});
    format[0].text.clear();
    return code.format(format, {bytes.begin(), bytes.end()});
  }

  [[nodiscard]] ir::Operand ip6(Number pointer) const {
    if (has('c')) return compressed_ip6(pointer);
    return in_hex(load_bytes(pointer, sizeof(in6_addr)),
                  is_contiguous() ? "................" : "..:..:..:..:..:..:..:..");
  }

  // RFC 5952: the first of the longest runs of two or more zero groups becomes "::". An address that wraps
  // one of IPv4, as a mapped one and one of ISATAP do, ends with that.
  [[nodiscard]] ir::Operand compressed_ip6(Number pointer) const {
    constexpr std::int64_t mapped = 0xffff0000, isatap = 0xfe5e0002, universal_bit = 2;  // as they load
    constexpr unsigned all_groups = 8, groups_before_ip4 = 6;
    const Number marker = code.load(pointer + word_bytes, sizeof(std::uint32_t));
    const Number wraps =
        ((code.load(pointer, word_bytes) == 0) & (marker == mapped)) | ((marker | universal_bit) == isatap);
    const Number groups = choose(wraps, groups_before_ip4, all_groups);
    const auto group = [&](Number index) { return load_big_endian_short(pointer + index * 2); };

    const Number run = code.integer_variable(0), gap = code.integer_variable(1),
                 gap_end = code.integer_variable(-1);
    code.count_to(groups, [&](Number index) {
      code.set(run, choose(group(index), 0, run + 1));
      code.when(run > gap, [&] {
        code.set(gap, run);
        code.set(gap_end, index + 1);
      });
    });
    const ir::Operand text = code.variable(code.string(""));
    const auto append = [&](ir::Operand part) {
      code.set(text, code.value(ir::Op::concatenate, ir::Type::string, {text, part}));
    };
    const auto separate = [&](Number index) {
      code.when((index != 0) & (index != gap_end), [&] { append(code.string(":")); });
    };
    code.count_to(groups, [&](Number index) {
      const Number into_gap = index - (gap_end - gap);
      code.when(into_gap == 0, [&] { append(code.string("::")); });
      code.when((into_gap < gap) == 0, [&] {
        separate(index);
        append(code.format({{.conversion = 'x'}}, {group(index)}));
      });
    });
    code.when(wraps, [&] {
      separate(groups);
      append(ip4(pointer + groups_before_ip4 * 2));
    });
    return text;
  }

  [[nodiscard]] ir::Operand socket_address(Number pointer) const {
    const ir::Operand text = code.variable(code.string("(einval)"));
    const auto finish = [&](const char* before, ir::Operand address, const char* after) {
      if (!has('p')) return code.set(text, address);
      const Number port = load_big_endian_short(pointer + offsetof(sockaddr_in, sin_port));
      code.set(text, code.format({{before, 's'}, {after, 'u'}}, {address, port}));
    };
    const Number family = code.load(pointer, sizeof(sa_family_t));
    code.when(family == AF_INET, [&] { finish("", ip4(pointer + offsetof(sockaddr_in, sin_addr)), ":"); });
    code.when(family == AF_INET6,
              [&] { finish("[", ip6(pointer + offsetof(sockaddr_in6, sin6_addr)), "]:"); });
    return text;
  }

  [[nodiscard]] ir::Operand hardware_address(Number pointer) const {
    Bytes bytes = load_bytes(pointer, 6);
    if (has('R')) std::ranges::reverse(bytes);
    return in_hex(bytes, extension[0] == 'm' ? "......" : has('F') ? ".-.-.-.-.-." : ".:.:.:.:.:.");
  }

  [[nodiscard]] ir::Operand uuid(Number pointer) const {
    Bytes bytes = load_bytes(pointer, 16);
    if (has('l') || has('L')) {
      // The first three fields are little-endian.
      for (const auto& [start, end] : {std::pair{0, 4}, {4, 6}, {6, 8}})
        std::reverse(&bytes[start], &bytes[end]);
    }
    return in_hex(bytes, "....-..-..-..-......", has('B') || has('L') ? 'X' : 'x');
  }
};

}  // namespace

ir::Operand format_address(Code& code, std::string_view extension, Number pointer) {
  return AddressWriter{code, extension}.write(pointer);
}

}  // namespace spile::lifting
