#include "tools/stap-critical-path/report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

namespace spile::critical_path {
namespace {

constexpr std::size_t longest_chain = 12;

std::string in_operation(const Wait& wait) { return wait.operation.empty() ? "" : " in " + wait.operation; }

struct Activity {
  std::string text;
  Microseconds total = 0;
  const Step* longest = nullptr;
};

std::vector<Activity> longest_first(const Path& path) {
  std::map<std::string, Activity> by_text;
  for (const Step& step : path.steps) {
    const std::string text = describe(step);
    Activity& activity = by_text.try_emplace(text, Activity{text, 0, &step}).first->second;
    activity.total += step.to - step.from;
    if (step.to - step.from > activity.longest->to - activity.longest->from) activity.longest = &step;
  }
  std::vector<Activity> activities;
  activities.reserve(by_text.size());
  for (auto& [text, activity] : by_text) activities.push_back(std::move(activity));
  std::sort(activities.begin(), activities.end(), [](const Activity& left, const Activity& right) {
    return std::tie(right.total, left.text) < std::tie(left.total, right.text);
  });
  return activities;
}

}  // namespace

std::string headline(const Goal& goal) {
  return fmt::format("{:.1f} ms until {} {}", milliseconds(goal.to - goal.from),
                     goal.thread->label_at(goal.to),
                     !goal.request.empty() ? "finished " + goal.request
                     : goal.thread->exited ? "exited"
                                           : "was last seen");
}

std::string describe(const Step& step) {
  if (step.kind == Step::Kind::running) return step.thread->label_at(step.to) + " ran";
  if (step.kind == Step::Kind::queued) return step.thread->label_at(step.to) + " waited for a CPU";
  const Wait& wait = *step.wait;
  return fmt::format("{} waited for {}{}", step.thread->label_at(wait.from),
                     wait.waker ? wait.waker->label_at(wait.to) : wait.cause, in_operation(wait));
}

std::string describe(const Waiter& waiter) {
  if (waiter.wait == nullptr) return "the start of " + waiter.thread->label_at(INT64_MAX);
  return waiter.thread->label_at(waiter.wait->from) + in_operation(*waiter.wait);
}

std::string ranking(const Path& path, std::size_t most) {
  const auto row = [&](Microseconds time, std::string_view text) {
    const double share = 100 * milliseconds(time) / milliseconds(path.goal.to - path.goal.from);
    return fmt::format("{:10.1f} {:5.1f}%  {}\n", milliseconds(time), share, text);
  };
  std::string text = fmt::format("{}\n\n{:>10} {:>6}  {}\n", headline(path.goal), "ms", "share", "what");
  const std::vector<Activity> activities = longest_first(path);
  Microseconds rest = path.goal.to - path.goal.from;
  for (std::size_t i = 0; i < std::min(most, activities.size()); ++i) {
    text += row(activities[i].total, activities[i].text);
    rest -= activities[i].total;
    std::size_t length = 0;
    for (const Waiter* waiter = activities[i].longest->waiter; waiter != nullptr; waiter = waiter->next) {
      if (++length <= longest_chain) text += fmt::format("{:21}holding up {}\n", "", describe(*waiter));
    }
    if (length > longest_chain) text += fmt::format("{:21}and {} more\n", "", length - longest_chain);
  }
  if (activities.size() > most) text += row(rest, fmt::format("{} more", activities.size() - most));
  return text;
}

std::string list_of_steps(const Path& path) {
  std::string text =
      fmt::format("{}\n\n{:>12} {:>12}  {}\n", headline(path.goal), "at (ms)", "took (ms)", "what");
  for (const Step& step : path.steps) {
    text += fmt::format("{:12.3f} {:12.3f}  {}\n", milliseconds(step.from - path.goal.from),
                        milliseconds(step.to - step.from), describe(step));
  }
  return text;
}

}  // namespace spile::critical_path
