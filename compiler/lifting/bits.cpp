#include "compiler/lifting/bits.hpp"

namespace spile::lifting {

// Adds the bits in pairs, then in fours and in bytes. The product sums the bytes in its top one.
Number count_ones(Number value) {
  const Number pairs = value - (value >> 1 & 0x5555555555555555);
  const Number fours = (pairs & 0x3333333333333333) + (pairs >> 2 & 0x3333333333333333);
  const Number bytes = (fours + (fours >> 4)) & 0x0f0f0f0f0f0f0f0f;
  return bytes * 0x0101010101010101 >> (word_bits - byte_bits);
}

Number bit_width(Number value) {
  for (unsigned distance = 1; distance < word_bits; distance *= 2) value = value | value >> distance;
  return count_ones(value);
}

Number count_trailing_zeros(unsigned bits, Number value) {
  return count_ones(cut_to(bits, (value - 1) & (value ^ -1)));
}

Number swap_bytes(unsigned bits, Number value) {
  Number swapped = 0;
  for (unsigned shift = 0; shift < bits; shift += byte_bits)
    swapped = swapped << byte_bits | cut_to(byte_bits, value >> shift);
  return swapped;
}

Number multiply_high(Number left, Number right) {
  constexpr unsigned half = word_bits / 2;
  const Number left_low = cut_to(half, left), left_high = left >> half;
  const Number right_low = cut_to(half, right), right_high = right >> half;
  const Number first = left_high * right_low + (left_low * right_low >> half);
  const Number second = left_low * right_high + cut_to(half, first);
  return left_high * right_high + (first >> half) + (second >> half);
}

}  // namespace spile::lifting
