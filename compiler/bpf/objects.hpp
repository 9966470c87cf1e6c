// Reads routines from BPF objects: the script's, and those of the library that is embedded in the compiler.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "platform/bundle/bpf_image.hpp"

namespace spile::bpf {

abi::BpfReference reference_to(std::string_view symbol, std::size_t instruction);

std::vector<abi::BpfRoutine> read_routines(std::string bytes);

// Adds the routines of the library that these reach.
std::vector<abi::BpfRoutine> with_library(std::vector<abi::BpfRoutine> routines, const std::string& machine);

}  // namespace spile::bpf
