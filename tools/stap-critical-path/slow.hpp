// Follows a log that may have no end, and picks out its slow requests.
#pragma once

#include <functional>
#include <istream>

#include "tools/stap-critical-path/path.hpp"

namespace spile::critical_path {

// Keeps only the newest `ring_bytes` of the log. Gives how many requests there were.
std::size_t follow_slow_requests(std::istream& input, std::size_t ring_bytes,
                                 const std::function<void(const Log&, const Goal&)>& explain);

}  // namespace spile::critical_path
