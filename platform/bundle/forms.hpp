// Which kinds of BPF program can serve a site.
#pragma once

#include <cstdint>
#include <vector>

#include "platform/bundle/site.hpp"

namespace spile::abi {

// The forms in which staprun may attach `site` in the kernel, for a handler that reads these registers
// (bit n: ir::Register n). Empty for an event that only staprun can raise.
std::vector<Form> kernel_forms(const Site& site, std::uint32_t registers_read);

}  // namespace spile::abi
