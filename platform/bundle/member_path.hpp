// A chain of `->` from a pointer whose type the verifier can know. Code asks whether it may follow one with
// plain loads by using its name as a load-time constant.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace spile::abi {

struct MemberPath {
  static constexpr std::uint32_t current_task = 99;
  std::uint32_t root = current_task;   // or the number of one of the probe's arguments, from 0
  std::vector<std::uint32_t> offsets;  // all but the last lead to a pointer
  std::uint32_t size = 0;              // of what is read at the last

  // Without the "spile_" with which every symbol starts.
  [[nodiscard]] std::string name() const;
  static std::optional<MemberPath> of_symbol(std::string_view symbol);
};

}  // namespace spile::abi
