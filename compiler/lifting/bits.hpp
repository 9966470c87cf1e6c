// Counting and reordering bits, for which BPF has no instructions on every kernel.
#pragma once

#include "compiler/lifting/code.hpp"

namespace spile::lifting {

Number count_ones(Number value);
// The position of the highest set bit plus one, so 0 for 0.
Number bit_width(Number value);
// Gives `bits` for 0.
Number count_trailing_zeros(unsigned bits, Number value);
Number swap_bytes(unsigned bits, Number value);
// The upper half of the unsigned product.
Number multiply_high(Number left, Number right);

}  // namespace spile::lifting
