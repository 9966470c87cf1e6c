// Cutting up, changing and matching text.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace spile {

// The parts between any of the separators. Empty parts are left out.
std::vector<std::string_view> split(std::string_view text, std::string_view separators = " \t\r\n");
// What comes before the first separator, and what comes after it.
std::pair<std::string_view, std::string_view> cut(std::string_view text, char separator);
std::string replaced(std::string text, std::string_view old_part, std::string_view new_part);
inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }
inline std::string_view up_to_nul(std::string_view bytes) { return bytes.substr(0, bytes.find('\0')); }

std::string to_hex(std::string_view bytes);
// The hexadecimal number that the text starts with, with or without "0x". Gives 0 if there is none.
std::uint64_t from_hex(std::string_view text);

// Patterns are the shell's wildcards.
bool has_wildcard(std::string_view pattern);
bool matches(const std::string& pattern, std::string_view text);
bool matches_path(const std::string& pattern, std::string_view path);  // also after an implied "*/"

}  // namespace spile
