// A pattern as a machine that reads each byte once, and keeps positions in a few registers.
//
// It finds the leftmost match, and of those the longest. Where that text can be divided among the groups
// in several ways, earlier alternatives and longer repeats win, from left to right.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "compiler/regex/nfa.hpp"

namespace spile::regex {

using StateId = std::int32_t;
inline constexpr StateId finished = -1;

// Where a position comes from: the register of that number, or one of these.
using Source = std::int16_t;
inline constexpr Source nowhere = -1;  // of a group that took no part
inline constexpr Source here = INT16_MAX;

// What happens on reaching a position. Every source is read as it was before the step.
struct Step {
  std::optional<std::vector<Source>> match;  // the tags of the best match so far, if it ends here
  std::vector<Source> registers;             // their new values; register n never comes from one below n
  StateId target = finished;
  bool operator==(const Step&) const = default;
};

struct Range {
  int first_byte;  // it reaches to the next range
  Step step;
};

struct State {
  Step at_end;                // taken at the end of the subject, without moving
  std::vector<Range> ranges;  // from byte 1; their steps lead to the position after the byte
};

struct Dfa {
  Step start;  // to position 0
  std::vector<State> states;
};

// Without groups there are no tags, and the machine finishes at the first match. Throws PatternError.
Dfa determinise(const Nfa& nfa, bool with_groups);

}  // namespace spile::regex
