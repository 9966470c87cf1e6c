#include "runtime/host/session/timers.hpp"

#include <algorithm>

namespace spile::host {
namespace {

// Without a bound, a handler slower than its interval would delay all other timers for ever.
constexpr std::chrono::seconds longest_backlog{1};
constexpr std::int64_t forever_ns = INT64_MAX / 4;  // so that sums cannot overflow

}  // namespace

Timers::Timers(const abi::Bundle& bundle, Clock::time_point start)
    : bundle_(bundle), random_(start.time_since_epoch().count()) {
  for (std::uint32_t site = 0; site < bundle.sites.size(); site++)
    if (std::holds_alternative<abi::TimerEvent>(bundle.sites[site].event) &&
        bundle.handlers[bundle.sites[site].handler].placement != abi::Placement::kernel)
      schedule(site, start);
}

Clock::time_point Timers::next_due() const {
  return queue_.empty() ? Clock::time_point::max() : queue_.begin()->first;
}

std::optional<Timers::Tick> Timers::take(Clock::time_point now) {
  if (next_due() > now) return std::nullopt;
  const auto [due, site] = queue_.extract(queue_.begin()).value();
  const std::chrono::nanoseconds interval{std::get<abi::TimerEvent>(bundle_.sites[site].event).interval_ns};
  const std::int64_t dropped = std::max<std::int64_t>((now - due - longest_backlog) / interval, 0);
  schedule(site, due + dropped * interval);
  return Tick{site, static_cast<std::uint64_t>(dropped)};
}

void Timers::schedule(std::uint32_t site, Clock::time_point after) {
  const auto& timer = std::get<abi::TimerEvent>(bundle_.sites[site].event);
  const std::int64_t jitter = std::min(timer.jitter_ns, forever_ns);
  const std::int64_t interval =
      std::min(timer.interval_ns, forever_ns) + std::uniform_int_distribution(-jitter, jitter)(random_);
  queue_.emplace(after + std::chrono::nanoseconds(std::max<std::int64_t>(interval, 1)), site);
}

}  // namespace spile::host
