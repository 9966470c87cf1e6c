// Cutting up the two tables.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

namespace spile::syscalls {

// What comes before the first `separator`, and what comes after it.
inline std::pair<std::string_view, std::string_view> cut(std::string_view text, char separator) {
  const std::size_t at = text.find(separator);
  if (at == std::string_view::npos) return {text, {}};
  return {text.substr(0, at), text.substr(at + 1)};
}

inline std::vector<std::string_view> split(std::string_view text, std::string_view separators = " \n") {
  std::vector<std::string_view> parts;
  for (std::size_t at = 0; (at = text.find_first_not_of(separators, at)) != std::string_view::npos;) {
    const std::size_t end = std::min(text.find_first_of(separators, at), text.size());
    parts.push_back(text.substr(at, end - at));
    at = end;
  }
  return parts;
}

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
