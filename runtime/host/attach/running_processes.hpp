// The processes that are already running when a script starts.
#pragma once

#include <functional>
#include <vector>

#include "platform/bundle/site.hpp"

namespace spile::host {

// Every thread of a process and of its descendants.
std::vector<int> threads_in_tree(int pid);

// Gives a function whose first call starts to take these processes through the kernel's get_signal(), so that
// process.begin sees them too. It is empty if there are none.
std::function<void()> interrupter_of(const std::vector<abi::ProcessChoice>& choices, int target);

}  // namespace spile::host
