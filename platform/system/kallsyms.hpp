// The lines of /proc/kallsyms and System.map.
#pragma once

#include <cstdint>
#include <string_view>

#include "platform/base/text.hpp"

namespace spile {

struct KernelSymbol {
  std::uint64_t address = 0;  // 0 if the reader lacks the privilege to see it, or the line is no symbol
  std::string_view name;
  std::string_view module;  // empty for the kernel's own
  bool is_code = false, is_global = false;
};

// A line is "ADDRESS TYPE NAME", and for a module then a tab and "[MODULE]". The types are those of nm(1).
inline KernelSymbol parse_kallsyms_line(std::string_view line) {
  const auto [address, described] = cut(line, ' ');
  const auto [type, named] = cut(described, ' ');
  const auto [name, module] = cut(named, '\t');
  if (type.size() != 1 || name.empty()) return {};
  return {from_hex(address), name, module.empty() ? module : module.substr(1, module.size() - 2),
          contains("TtWw", type), type[0] < 'a'};
}

}  // namespace spile
