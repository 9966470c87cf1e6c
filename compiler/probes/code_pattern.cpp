#include "compiler/probes/code_pattern.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <climits>

#include "compiler/probes/family.hpp"
#include "platform/base/text.hpp"

namespace spile::probes {
namespace {

[[noreturn]] void malformed(std::string_view text, std::string_view why) {
  fail(fmt::format("malformed specification \"{}\": {}", text, why));
}

int parse_line(std::string_view digits, std::string_view whole) {
  int line = 0;
  const char* end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, line);
  if (error != std::errc() || stop != end || line < 0) malformed(whole, "expected a line number");
  return line;
}

std::vector<LineRange> parse_lines(std::string_view list, std::string_view whole) {
  if (list == "*") return {{0, INT_MAX}};
  std::vector<LineRange> ranges;
  for (std::size_t start = 0; start <= list.size();) {
    const std::string_view item = list.substr(start, list.find(',', start) - start);
    start += item.size() + 1;
    const std::size_t dash = item.find('-');
    const int first = parse_line(item.substr(0, dash), whole);
    const int last = dash == std::string_view::npos ? first : parse_line(item.substr(dash + 1), whole);
    if (last < first) malformed(whole, "the range of lines runs backwards");
    ranges.push_back({first, last});
  }
  return ranges;
}

}  // namespace

bool CodePattern::selects(int line) const {
  return std::any_of(lines.begin(), lines.end(),
                     [line](const LineRange& range) { return range.first <= line && line <= range.last; });
}

bool CodePattern::selects_file(std::string_view path) const {
  return file.empty() || matches(file, path) || matches("*/" + file, path);
}

int CodePattern::single_line() const {
  return !relative && lines.size() == 1 && lines[0].first == lines[0].last ? lines[0].first : 0;
}

CodePattern parse_code_pattern(std::string_view text) {
  CodePattern pattern;
  const std::size_t at = text.find('@');
  pattern.function = text.substr(0, at);
  if (pattern.function.empty()) malformed(text, "the function's name is missing; use * for any");
  if (at == std::string_view::npos) return pattern;

  std::string_view file = text.substr(at + 1);
  const std::size_t mark = file.find_last_of(":+");
  // A `+` may be part of the path, as in c++/main.cc.
  const bool is_path = mark != std::string_view::npos && file[mark] == '+' &&
                       (mark + 1 == file.size() ||
                        file.find_first_not_of("0123456789,-*", mark + 1) != std::string_view::npos);
  if (mark != std::string_view::npos && !is_path) {
    pattern.relative = file[mark] == '+';
    pattern.lines = parse_lines(file.substr(mark + 1), text);
    file = file.substr(0, mark);
  }
  if (file.empty()) malformed(text, "the file's name is missing");
  pattern.file = file;
  return pattern;
}

}  // namespace spile::probes
