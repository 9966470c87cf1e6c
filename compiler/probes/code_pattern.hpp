// The string in `.function("NAME@FILE:LINES")` and `.statement("NAME@FILE+LINES")`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace spile::probes {

struct LineRange {
  int first = 0, last = 0;
  bool operator==(const LineRange&) const = default;
};

struct CodePattern {
  std::string function;
  std::string file;              // empty for any
  std::vector<LineRange> lines;  // empty if there are none; `*` is one range of every line
  bool relative = false;         // lines count from the function's declaration

  [[nodiscard]] bool selects(int line) const;
  [[nodiscard]] bool selects_file(std::string_view path) const;
  // The one absolute line that it names, or else 0.
  [[nodiscard]] int single_line() const;
};

// Calls fail() for a malformed one.
CodePattern parse_code_pattern(std::string_view text);

}  // namespace spile::probes
