// Stops a child process at one address, as a debugger does, and interprets the IR of target expressions
// there.
#pragma once

#include <string>
#include <vector>

#include "compiler/target/access.hpp"

namespace spile::test {

// For "&$a->b[2]", "$a$$", "$$parms" and the like. The index `[N]` is 2, but only at run time.
target::Access parse_access(std::string text);

// One line for each time that the program reaches `address`, or returns from the function that starts there
// if the scope is a return's. It holds the values of the expressions, with "error" for those that do not
// compile and "fault" for those that fail.
std::vector<std::string> observe(debuginfo::Catalog& catalog, const debuginfo::Scope& scope,
                                 debuginfo::Address address, const std::vector<std::string>& expressions);

}  // namespace spile::test
