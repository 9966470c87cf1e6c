// Writes the C that clang compiles for the lifter.
#pragma once

#include <map>
#include <string>

#include "platform/ir/ir.hpp"

namespace spile::lifting {

struct CSource {
  std::string definitions;  // of -D, which the kernel's headers see
  std::string includes;  // the kernel's headers with which the script's C starts, which are precompiled too
  std::string script;
  bool includes_own_files = false;
};

// The function that runs one of Program::embedded. It takes its arguments and gives its result through
// intrinsics.
std::string entry_name(std::uint32_t piece);

CSource write_c_source(const ir::Program& program, const std::map<std::string, std::string>& definitions);

}  // namespace spile::lifting
