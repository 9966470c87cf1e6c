// Compiles the pattern of `=~`, a POSIX extended regular expression, into IR that needs no library.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string_view>

#include "compiler/ir/builder.hpp"

namespace spile::regex {

// The per-hit globals in which a match leaves its groups. The tapset declares them, and writes matched()
// and ngroups() over them. A failed match sets the count to 0; a successful one sets all three.
inline constexpr std::string_view subject_global = "__hit_match_subject";  // string: what was matched
inline constexpr std::string_view count_global = "__hit_match_count";      // long: groups, with group 0
inline constexpr std::string_view bounds_global = "__hit_match_bounds";    // string: see below

// The bounds hold four bytes for each group, from group 0: its start, then its end, each as two bytes
// `high` and `low` that stand for the offset (high - 1) * 255 + (low - 1). A group that took no part in
// the match has 0 for both offsets.
struct GroupGlobals {
  ir::GlobalId subject, count, bounds;
};

// A pattern that is malformed or too large. The message names the cause, for a semantic error.
class PatternError : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A function (subject: string) -> 1 if the pattern matches anywhere in it, else 0. It never faults.
// Give `groups` only when the script uses those globals, since a plain test is smaller and faster.
// Throws PatternError.
ir::Function compile(std::string_view pattern, ir::Tables& tables, std::optional<GroupGlobals> groups);

// Throws PatternError if the pattern is malformed.
void check(std::string_view pattern);

}  // namespace spile::regex
