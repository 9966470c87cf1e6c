// A probe point as plain data, once aliases, braces and `?`, `!` and `if` are dealt with.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace spile::probes {

using Argument = std::variant<std::monostate, std::int64_t, std::string>;

struct Component {
  std::string name;  // `*` matches within a name, and `**` across several components
  Argument argument;
};

using Point = std::vector<Component>;

// As a script would write it.
std::string to_string(const Point& point);

}  // namespace spile::probes
