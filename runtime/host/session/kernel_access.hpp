// The session's delicate dealings with the kernel's half of a script.
#pragma once

#include <cstddef>
#include <memory>

#include "runtime/host/kernel/kernel_side.hpp"

namespace spile::host {

// Throws std::runtime_error, with the remedy, if the bundle is for another kernel or staprun lacks the
// privilege.
void check_kernel_access(const abi::Bundle& bundle);

// Gives null for a bundle without BPF code.
std::unique_ptr<KernelSide> open_kernel_side(const abi::Bundle& bundle, std::size_t ring_bytes);

// Runs a triggered handler and delivers all its output, which may be far larger than the ring buffer.
// `value` and the result are those of KernelSide::trigger().
std::string trigger_and_drain(KernelSide& kernel, std::uint32_t site, const std::string& value,
                              RecordSink& sink);

}  // namespace spile::host
