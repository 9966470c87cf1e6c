#include "tools/stap-critical-path/slow.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

#include "platform/base/text.hpp"

namespace spile::critical_path {

std::size_t follow_slow_requests(std::istream& input, std::size_t ring_bytes,
                                 const std::function<void(const Log&, const Goal&)>& explain) {
  constexpr std::size_t event_field = 4;
  std::string header, ring;
  std::size_t count = 0;
  for (std::string line; std::getline(input, line);) {
    if (header.empty() && contains(line, "spile-waits ")) {
      header = line + '\n';
      continue;
    }
    // Dropping a quarter at once keeps the copying cheap.
    if (ring.size() > ring_bytes) ring.erase(0, ring.find('\n', ring.size() / 4) + 1);
    ring += line + '\n';
    if (!contains(line, " slow ")) continue;
    const std::vector<std::string_view> fields = split(line);
    if (fields.size() <= event_field || fields[event_field] != "slow") continue;
    const Log log = parse_log(header + ring);
    if (log.slow_requests.empty()) continue;
    const SlowRequest& request = *std::ranges::max_element(log.slow_requests, {}, &SlowRequest::line);
    if (request.from < log.start) {
      fmt::print(stderr,
                 "WARNING: the first {:.1f} ms of this request have left the ring; --ring enlarges it\n",
                 static_cast<double>(log.start - request.from) / 1000);
    }
    explain(log, {request.thread, std::max(request.from, log.start), request.to, request.name});
    ++count;
  }
  if (header.empty()) parse_log(ring);  // This says what is wrong with it.
  return count;
}

}  // namespace spile::critical_path
