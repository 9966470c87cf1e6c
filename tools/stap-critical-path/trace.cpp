#include <nlohmann/json.hpp>
#include <set>

#include "tools/stap-critical-path/report.hpp"

namespace spile::critical_path {

// One track has the whole path. Below it each thread has its own steps, and arrows join those where the path
// moves.
std::string trace_events(const Path& path) {
  using Json = nlohmann::json;
  constexpr int whole_path = 1, threads = 2;  // as the format's processes
  Json events = Json::array();
  const auto name = [&](const char* what, int process, std::int64_t thread, const std::string& text) {
    events.push_back(
        {{"ph", "M"}, {"name", what}, {"pid", process}, {"tid", thread}, {"args", {{"name", text}}}});
  };
  name("process_name", whole_path, 0, "Critical path");
  name("thread_name", whole_path, whole_path, headline(path.goal));
  name("process_name", threads, 0, "Threads");
  std::set<const Thread*> named;
  const Step* previous = nullptr;
  for (const Step& step : path.steps) {
    if (named.insert(step.thread).second)
      name("thread_name", threads, step.thread->id, step.thread->label_at(path.goal.to));
    const auto add = [&](const char* phase, int process, std::int64_t thread, Microseconds time,
                         const Json& rest) {
      events.push_back(
          {{"ph", phase}, {"cat", "path"}, {"pid", process}, {"tid", thread}, {"ts", time - path.goal.from}});
      events.back().update(rest);
    };
    const Json slice = {{"name", describe(step)}, {"dur", step.to - step.from}};
    add("X", whole_path, whole_path, step.from, slice);
    add("X", threads, step.thread->id, step.from, slice);
    if (previous != nullptr && previous->thread != step.thread) {
      const Json arrow = {{"name", "handover"}, {"id", events.size()}, {"bp", "e"}};
      add("s", threads, previous->thread->id, previous->to - 1, arrow);
      add("f", threads, step.thread->id, step.from, arrow);
    }
    previous = &step;
  }
  return Json{{"displayTimeUnit", "ms"}, {"traceEvents", events}}.dump() + '\n';
}

}  // namespace spile::critical_path
