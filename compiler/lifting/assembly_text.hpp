#pragma once

#include <string>
#include <string_view>

namespace spile::lifting {

// The instructions that inline assembly puts where it stands, parted by `;`, as in "cmp $1,$2;sbb $0,$0". It
// leaves out comments, labels, padding, operands' modifiers, and whatever goes into other sections.
std::string plain_instructions(std::string_view assembly);

}  // namespace spile::lifting
