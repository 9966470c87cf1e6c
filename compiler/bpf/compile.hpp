// The BPF back end.
#pragma once

#include "platform/bundle/bundle.hpp"

namespace spile::bpf {

// Compiles the handlers that the passes placed in the kernel.
// Throws std::runtime_error, with the cause, for a script past one of BPF's limits.
abi::BpfImage compile(const abi::Bundle& bundle);

}  // namespace spile::bpf
