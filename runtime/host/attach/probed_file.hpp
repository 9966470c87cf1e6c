// The program or library that a site names.
#pragma once

#include "platform/base/descriptor.hpp"
#include "platform/bundle/site.hpp"

namespace spile::host {

// In another build, a breakpoint could land inside an instruction and corrupt it. This throws then.
Descriptor open_probed_file(const abi::UserCodeEvent& code);

// Of the sites at one place, those of a lower rank must run first. A function whose first instruction returns
// is entered before it is left, and a tail callee returns before its caller.
inline unsigned rank_at_one_place(const abi::UserCodeEvent& code) {
  return code.before_return + code.tail_calls;
}

}  // namespace spile::host
