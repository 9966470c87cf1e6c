#pragma once

#include <cstdint>
#include <string_view>

namespace spile {

// Unlike std::hash, this gives the same number in every build, so it may be stored.
std::uint64_t stable_hash(std::string_view bytes);

}  // namespace spile
