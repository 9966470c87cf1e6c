// The kernel lets BPF probe a function only if ftrace has a site in it. Thousands have none, such as all
// those of lib/. A module's kprobes reach them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/debuginfo/catalog.hpp"
#include "compiler/syntax/tree.hpp"
#include "platform/bundle/bundle.hpp"

namespace spile::driver {

// The first such function that the bundle probes and that a script names without a wildcard. With
// `within_too`, also one that has been inlined into such a function.
std::optional<std::string> named_function_without_ftrace(const abi::Bundle& bundle,
                                                         const std::vector<syntax::Script>& scripts,
                                                         debuginfo::Kernel& kernel, bool within_too);

// Drops the sites in such functions, unless there are no others.
void drop_functions_without_ftrace(abi::Bundle& bundle, debuginfo::Kernel& kernel);

}  // namespace spile::driver
