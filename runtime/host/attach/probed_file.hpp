// The program or library that a site names.
#pragma once

#include "platform/base/descriptor.hpp"
#include "platform/bundle/site.hpp"

namespace spile::host {

// In another build, a breakpoint could land inside an instruction and corrupt it. This throws then.
Descriptor open_probed_file(const abi::UserCodeEvent& code);

}  // namespace spile::host
