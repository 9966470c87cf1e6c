// Looks into embedded C, without parsing it.
#pragma once

#include <string_view>
#include <vector>

namespace spile::syntax {

// Each name, number and literal, and each other character alone. Comments and spaces are left out.
std::vector<std::string_view> c_words(std::string_view code);

// Whether the code has a comment such as `/* pure */`.
bool has_annotation(std::string_view code, std::string_view annotation);

// The NAME of each `/* PREFIXNAME */`, for a prefix such as "pragma:read:".
std::vector<std::string_view> annotated_names(std::string_view code, std::string_view prefix);

}  // namespace spile::syntax
