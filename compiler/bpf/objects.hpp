// Takes BPF routines out of ELF objects.
#pragma once

#include <string>
#include <vector>

#include "runtime/abi/bpf_image.hpp"

namespace spile::bpf {

// The routines of a script's object, which may be empty, and those of the library that they reach.
std::vector<abi::BpfRoutine> gather_routines(std::string script_object);

}  // namespace spile::bpf
