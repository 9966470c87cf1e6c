// Takes BPF routines out of ELF objects.
#pragma once

#include <string>
#include <vector>

#include "platform/bundle/bpf_image.hpp"

namespace spile::bpf {

// The routines of a script's objects, and those of the library that they reach.
std::vector<abi::BpfRoutine> gather_routines(const std::vector<std::string>& script_objects);

}  // namespace spile::bpf
