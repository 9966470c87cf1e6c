// Cutting up the two tables.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>
#include "platform/base/text.hpp"

namespace spile::syscalls {

// A row starts at the margin, and goes on over indented lines. Lines that start with `#` are comments.
inline std::vector<std::string_view> rows_of(std::string_view table) {
  std::vector<std::string_view> rows;
  while (!table.empty()) {
    const auto [line, rest] = cut(table, '\n');
    if (line.starts_with(' ')) {
      rows.back() = {rows.back().begin(), line.end()};
    } else if (!line.empty() && !line.starts_with('#')) {
      rows.push_back(line);
    }
    table = rest;
  }
  return rows;
}

// The decimal or hexadecimal number at the start of `text`.
inline std::int64_t to_number(std::string_view text) {
  const bool is_hex = text.starts_with("0x");
  text.remove_prefix(is_hex ? 2 : 0);
  std::int64_t number = 0;
  std::from_chars(text.begin(), text.end(), number, is_hex ? 16 : 10);
  return number;
}

}  // namespace spile::syscalls
