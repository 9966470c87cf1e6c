// How staprun answers signals, and sleeps without missing one.
#pragma once

#include <chrono>
#include <vector>

namespace spile::host {

// From now on, SIGINT, SIGTERM, SIGHUP and SIGQUIT ask the session to end, and a second one ends the
// process at once. A closed pipe or an oversized file makes a write fail instead of killing staprun.
void catch_signals();
bool interrupted();

// Returns early when one of the descriptors is readable, a child ends, or on an interruption.
void sleep_at_most(std::chrono::nanoseconds time, const std::vector<int>& descriptors = {});

}  // namespace spile::host
