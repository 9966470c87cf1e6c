// Where a processor's code keeps arguments and results.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "compiler/debuginfo/model/type.hpp"
#include "compiler/debuginfo/model/value_place.hpp"
#include "platform/arch/arch.hpp"

namespace spile::debuginfo {

inline constexpr const char* in_floating_point_register =
    "it is in a floating-point or vector register, which probes cannot read";

using SymbolLookup = std::function<std::optional<Address>(std::string_view name)>;

struct Convention {
  // At a function's first instruction.
  std::vector<ValuePlace> (*arguments)(const CType& result, const std::vector<const CType*>& parameters,
                                       bool is_64_bit);
  // Just after it has returned.
  ValuePlace (*result)(const CType& result, bool is_64_bit);
  // From the assembler's operands in a marker's note. Each is a value of 64 bits, or says why it is missing.
  std::vector<ValuePlace> (*marker_operands)(std::string_view text, const SymbolLookup& find_symbol);
};

std::uint64_t alignment_of(const CType& declared);

const Convention& convention_of(const Arch& arch);

}  // namespace spile::debuginfo
