// The script language's integers, which wrap where those of C++ would overflow.
#pragma once

#include <cstdint>

namespace spile::host::wrapping {

inline std::uint64_t bits(std::int64_t number) { return static_cast<std::uint64_t>(number); }

inline std::int64_t add(std::int64_t left, std::int64_t right) { return bits(left) + bits(right); }
inline std::int64_t subtract(std::int64_t left, std::int64_t right) { return bits(left) - bits(right); }
inline std::int64_t multiply(std::int64_t left, std::int64_t right) { return bits(left) * bits(right); }
inline std::int64_t shift_left(std::int64_t left, std::int64_t count) { return bits(left) << (count & 63); }

}  // namespace spile::host::wrapping
