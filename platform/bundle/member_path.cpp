#include "platform/bundle/member_path.hpp"

#include <fmt/format.h>

#include "platform/base/text.hpp"

namespace spile::abi {

std::string MemberPath::name() const {
  return fmt::format("path_{:x}_{:x}_{:x}", root, size, fmt::join(offsets, "_"));
}

std::optional<MemberPath> MemberPath::of_symbol(std::string_view symbol) {
  if (!symbol.starts_with("spile_path_")) return std::nullopt;
  std::vector<std::uint32_t> numbers;
  for (const std::string_view part : split(symbol, "_")) numbers.push_back(from_hex(part));
  if (numbers.size() < 5) return std::nullopt;
  return MemberPath{numbers[2], {numbers.begin() + 4, numbers.end()}, numbers[3]};
}

}  // namespace spile::abi
