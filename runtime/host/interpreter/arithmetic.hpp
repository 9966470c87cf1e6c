// The script language's integers, which wrap where those of C++ would overflow.
#pragma once

#include <cstdint>

namespace spile::host::wrapping {

inline std::uint64_t bits(std::int64_t number) { return static_cast<std::uint64_t>(number); }

inline std::int64_t add(std::int64_t left, std::int64_t right) { return bits(left) + bits(right); }
inline std::int64_t subtract(std::int64_t left, std::int64_t right) { return bits(left) - bits(right); }
inline std::int64_t multiply(std::int64_t left, std::int64_t right) { return bits(left) * bits(right); }
inline std::int64_t shift_left(std::int64_t left, std::int64_t count) { return bits(left) << (count & 63); }

// The divisor must not be 0.
inline std::int64_t divide(std::int64_t left, std::int64_t right) {
  return right == -1 ? subtract(0, left) : left / right;
}
inline std::int64_t remainder(std::int64_t left, std::int64_t right) {
  return right == -1 ? 0 : left % right;
}

}  // namespace spile::host::wrapping
