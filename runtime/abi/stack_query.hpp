// What an Op::stack instruction asks. Its subject is a StackQuery, and its detail a spile_stack_style with
// the SPILE_STACK_ flags of runtime/abi/stacks.h.
#pragma once

#include <cstdint>

namespace spile::ir {

enum class StackQuery : std::uint8_t {
  unwind,      // (pc, sp, fp): finds the frames, from the probe point's registers if pc is 0
  frames,      // (most) -> the text of the frames that were found; all of them if `most` is negative
  frame,       // (index) -> one of their addresses, or 0
  name,        // (address) -> text
  names,       // (addresses, as text) -> text
  locate,      // (address) -> whether a file is mapped there; staprun then remembers that mapping
  may_sample,  // () -> whether the site may be one that names no function. A pass makes it a constant.
};

constexpr std::uint32_t argument_count(StackQuery query) {
  return query == StackQuery::unwind ? 3 : query == StackQuery::may_sample ? 0 : 1;
}

}  // namespace spile::ir
