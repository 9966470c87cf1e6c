#include "runtime/host/monitor/sheet.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace spile::host {
namespace {

constexpr std::size_t widest_column = 44;

std::string text_of(const Value& value) {
  const auto* text = std::get_if<std::string>(&value);
  return text != nullptr ? harmless(*text).substr(0, widest_column)
                         : std::to_string(std::get<std::int64_t>(value));
}

}  // namespace

std::string harmless(std::string_view text) {
  std::string shown;
  for (const unsigned char byte : text) {
    if (byte == '\t') {
      shown.append(8 - shown.size() % 8, ' ');
    } else {
      shown += byte >= ' ' && byte <= '~' ? std::string(1, static_cast<char>(byte))
                                          : fmt::format("\\x{:02x}", byte);
    }
  }
  return shown;
}

void Sheet::sort_by_next_column() {
  if (!titles.empty()) sort_column = (sort_column + 1) % titles.size();
}

std::vector<std::string> Sheet::lines(std::size_t count) {
  std::ranges::sort(rows, [this](const auto& one, const auto& other) {
    if (one[sort_column] == other[sort_column]) return one < other;
    return descends ? other[sort_column] < one[sort_column] : one[sort_column] < other[sort_column];
  });
  first_row = std::min(first_row, rows.size() - std::min(rows.size(), count));
  count = std::min(count, rows.size());
  std::vector<std::string> text(count + 1);
  for (std::size_t column = 0; column < titles.size(); ++column) {
    std::vector<std::string> cells{titles[column] + (column != sort_column ? "" : descends ? " v" : " ^")};
    for (std::size_t row = 0; row < count; ++row) cells.push_back(text_of(rows[first_row + row][column]));
    const std::size_t width = std::ranges::max(cells, {}, &std::string::size).size();
    const bool is_text = rows.empty() || std::holds_alternative<std::string>(rows[0][column]);
    for (std::size_t line = 0; line <= count; ++line)
      text[line] +=
          is_text ? fmt::format("{:<{}}  ", cells[line], width) : fmt::format("{:>{}}  ", cells[line], width);
  }
  return text;
}

}  // namespace spile::host
