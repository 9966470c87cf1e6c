// How clang must read one kernel's headers to see what the kernel's own compiler saw.
#pragma once

#include <string>
#include <vector>

#include "compiler/lifting/arch.hpp"

namespace spile::lifting {

struct KernelHeaders {
  std::vector<std::string> flags;
  std::string configuration;  // C that comes before all else
  std::string checks;         // C that fails to compile if clang lays out structures differently
  std::string version;        // changes when the headers are installed anew
};

// Throws a Refusal if they are not installed.
KernelHeaders find_kernel_headers(debuginfo::Kernel& kernel, const Processor& processor);

}  // namespace spile::lifting
