// The script's own C in a module. It comes last in the file, with the kernel's headers, so that no macro of
// theirs can change generated code. runtime/module/embedded.h has the names that all pieces share.
#pragma once

#include <map>
#include <string>

#include "compiler/module/c_pieces.hpp"
#include "compiler/module/plan.hpp"

namespace spile::module {

// What handlers need in order to call the pieces.
std::string declare_embedded_c(const Plan& plan);

void append_embedded_c(std::string& file, const Plan& plan,
                       const std::map<std::string, std::string>& definitions);

}  // namespace spile::module
