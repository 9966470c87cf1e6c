// stap --language-server: the Language Server Protocol, over standard input and output.
#pragma once

#include <string>

#include "compiler/driver/options.hpp"

namespace spile::editor {

// Returns the exit status when the editor leaves.
int serve(const driver::Options& options, const std::string& release);

}  // namespace spile::editor
