// A pattern as a graph in which several paths may be followed at once.
#pragma once

#include <bitset>
#include <cstdint>
#include <string_view>
#include <vector>

namespace spile::regex {

using NodeId = std::uint32_t;
using ByteSet = std::bitset<256>;

struct Node {
  enum class Kind : std::uint8_t {
    accept,
    bytes,     // reads one byte of the set, which never holds 0
    fork,      // goes both ways; where both match the same text, the groups are those of `next`
    tag,       // notes the position: tag 2n is the start of group n, and 2n + 1 its end
    at_start,  // ^
    at_end,    // $
  };
  Kind kind = Kind::accept;
  NodeId next = 0;
  NodeId other = 0;
  std::uint32_t tag = 0;
  ByteSet bytes;
};

struct Nfa {
  std::vector<Node> nodes;
  NodeId start = 0;
  std::uint32_t group_count = 0;  // with group 0, the whole match
};

// Throws PatternError.
Nfa parse_pattern(std::string_view pattern);

}  // namespace spile::regex
