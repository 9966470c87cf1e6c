// Runs clang on a script's C.
//
// The kernel's headers take it seconds to read, so they are precompiled once for each kernel and each list of
// includes, and cached. So is what it makes of each script.
#pragma once

#include "compiler/lifting/c_source.hpp"
#include "compiler/lifting/kernel_headers.hpp"

namespace spile::lifting {

// Gives LLVM's bitcode. Throws a Refusal if there is no clang, or if it finds an error.
std::string compile_to_bitcode(const CSource& source, const KernelHeaders& headers);

}  // namespace spile::lifting
