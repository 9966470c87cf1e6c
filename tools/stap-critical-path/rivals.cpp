#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "tools/stap-critical-path/report.hpp"

namespace spile::critical_path {
namespace {

using Times = std::map<std::string, Microseconds>;

void add_turns(const std::vector<Turn>& turns, Microseconds from, Microseconds to, Times& times) {
  auto turn = std::ranges::upper_bound(turns, from, {}, &Turn::from);
  if (turn != turns.begin()) --turn;
  for (; turn + 1 < turns.end() && turn->from < to; ++turn)
    times[turn->label] += std::min(to, (turn + 1)->from) - std::max(from, turn->from);
}

}  // namespace

std::string rivals_for_cpus(const Log& log, const Path& path, std::size_t most) {
  Times times;
  for (const Step& step : path.steps) {
    if (step.kind == Step::Kind::waiting) continue;
    const std::vector<Delay>& delays = step.thread->delays;
    for (auto delay = std::ranges::upper_bound(delays, step.from, {}, &Delay::to);
         delay != delays.end() && delay->from < step.to; ++delay)
      add_turns(log.turns.at(delay->cpu), std::max(delay->from, step.from), std::min(delay->to, step.to),
                times);
  }
  std::set<std::pair<Microseconds, std::string>, std::greater<>> longest_first;
  for (const auto& [label, time] : times) longest_first.emplace(time, label);
  std::string text = times.empty() ? "" : "\nWhile these waited for a CPU, it was had by:\n";
  for (const auto& [time, label] : longest_first) {
    if (most-- == 0) break;
    text += fmt::format("{:10.1f}         {}\n", milliseconds(time), label);
  }
  return text;
}

}  // namespace spile::critical_path
