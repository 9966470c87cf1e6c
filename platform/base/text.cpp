#include "platform/base/text.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <charconv>
#include <cstring>

namespace spile {

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    // Looking for one byte is many times faster, which shows on the lines of a symbol table.
    const std::size_t end =
        separators.size() == 1 ? text.find(separators[0]) : text.find_first_of(separators);
    if (end != 0) parts.push_back(text.substr(0, end));
    text.remove_prefix(end == text.npos ? text.size() : end + 1);
  }
  return parts;
}

std::pair<std::string_view, std::string_view> cut(std::string_view text, char separator) {
  const std::size_t at = text.find(separator);
  if (at == std::string_view::npos) return {text, {}};
  return {text.substr(0, at), text.substr(at + 1)};
}

std::string replaced(std::string text, std::string_view old_part, std::string_view new_part) {
  for (std::size_t at = 0; (at = text.find(old_part, at)) != std::string::npos; at += new_part.size())
    text.replace(at, old_part.size(), new_part);
  return text;
}

std::string to_hex(std::string_view bytes) {
  const auto* first = reinterpret_cast<const unsigned char*>(bytes.data());
  return fmt::format("{:02x}", fmt::join(first, first + bytes.size(), ""));
}

std::uint64_t from_hex(std::string_view text) {
  if (text.starts_with("0x")) text.remove_prefix(2);
  std::uint64_t number = 0;
  std::from_chars(text.begin(), text.end(), number, 16);
  return number;
}

bool has_wildcard(std::string_view pattern) { return pattern.find_first_of("*?[") != std::string_view::npos; }

bool matches(const std::string& pattern, std::string_view text) {
  if (pattern == text || pattern == "*") return true;
  // Most names differ from a pattern in its literal start, which is much cheaper to compare.
  const std::size_t literal = std::strcspn(pattern.c_str(), "*?[\\");
  if (literal == pattern.size() || !text.starts_with(std::string_view(pattern.data(), literal))) return false;
  return fnmatch(pattern.c_str(), std::string(text).c_str(), 0) == 0;
}

bool matches_path(const std::string& pattern, std::string_view path) {
  if (pattern.starts_with("./")) return matches_path(pattern.substr(2), path);
  return matches(pattern, path) || matches("*/" + pattern, path);
}

}  // namespace spile
