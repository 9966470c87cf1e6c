// Sites at the entry to and the return from system calls.
#pragma once

#include <vector>

#include "compiler/probes/family.hpp"

namespace spile::probes {

// Every system call of both conventions.
std::vector<Match> match_any_system_call(const Request& request);

// For the tracepoints that perf lists as "syscalls:sys_enter_NAME" and "sys_exit_NAME". Gives whether any
// match.
bool add_system_call_events(const Request& request, const std::string& pattern);

}  // namespace spile::probes
