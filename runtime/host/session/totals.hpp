// The totals of `stap --merge`, on their way from a host to the machine that reports.
#pragma once

#include <string>
#include <string_view>

#include "platform/bundle/bundle.hpp"
#include "runtime/host/interpreter/globals.hpp"

namespace spile::host {

// Empties the totals, so that each amount is sent only once.
std::string take_totals(const abi::Bundle& bundle, Globals& globals);
// Adds all of them, or throws std::runtime_error and adds none. The host may have run another kernel's
// bundle.
void add_totals(std::string_view bytes, const ir::Program& program, Globals& globals);

}  // namespace spile::host
