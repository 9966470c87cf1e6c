// Runs a script's handlers as BPF programs.
#pragma once

#include <memory>

#include "platform/bundle/bundle.hpp"
#include "runtime/host/kernel/back_end.hpp"

namespace spile::host {

// Throws std::runtime_error without the privilege.
std::unique_ptr<BackEnd> make_bpf_back_end(const abi::Bundle& bundle);

}  // namespace spile::host
