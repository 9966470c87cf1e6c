#include "tools/stap-critical-path/path.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>
#include <tuple>

#include "compiler/source/spelling.hpp"

namespace spile::critical_path {
namespace {

Microseconds end_of(const Thread& thread) { return thread.exited.value_or(thread.sightings.back().time); }

bool descends_from(const Thread& thread, const Thread& ancestor) {
  for (const Thread* each = thread.creator; each != nullptr; each = each->creator) {
    if (each == &ancestor) return true;
  }
  return false;
}

// Whether the end of a child would have cut this wait short.
bool listens_for_children(const Wait& wait) {
  constexpr std::string_view calls[] = {"epoll_", "poll", "ppoll", "select", "pselect", "wait"};
  return std::ranges::any_of(calls, [&](std::string_view call) { return wait.operation.starts_with(call); });
}

// Walks back in time from the goal, going over to whoever ended each wait.
class Walker {
 public:
  explicit Walker(Path& path) : path_(path), now_(path.goal.to) {
    chain_.push_back({path.goal.thread, path.goal.from, path.goal.to});
  }

  void run() {
    while (!chain_.empty()) {
      if (now_ <= chain_.back().since) {
        chain_.pop_back();
      } else {
        step_back();
      }
    }
    std::reverse(path_.steps.begin(), path_.steps.end());
  }

 private:
  struct Link {
    const Thread* thread = nullptr;
    Microseconds since = 0;  // what the thread did earlier held nothing up
    Microseconds until = 0;  // when it had done its part
    const Waiter* waiter = nullptr;
  };

  void step_back() {
    const Link link = chain_.back();
    const Thread& thread = *link.thread;
    const auto after = std::partition_point(thread.waits.begin(), thread.waits.end(),
                                            [&](const Wait& each) { return each.from < now_; });
    if (after == thread.waits.begin()) {
      add_awake(link, std::max(thread.born, link.since));
      if (now_ > link.since) follow(link, *thread.creator, nullptr, link.since);
      return;
    }
    const Wait& wait = *(after - 1);
    if (const Thread* child = unheard_child(link, wait)) {
      if (wait.to < now_) add_awake(link, std::max(wait.to, *child->exited));
      add(link, *child->exited, Step::Kind::waiting, &wait);
      return follow(link, *child, nullptr, link.since);
    }
    if (wait.to < now_) add_awake(link, std::max(wait.to, link.since));
    const Microseconds from = std::max(wait.from, link.since);
    if (now_ <= from) return;
    // Within one microsecond, threads can seem to wake each other in a ring.
    hops_ = now_ == last_hop_ ? hops_ + 1 : 0;
    last_hop_ = now_;
    if (wait.waker == nullptr || wait.to != now_ || hops_ > most_hops)
      return add(link, from, Step::Kind::waiting, &wait);
    // A child's whole life matters, even the part that its parent spent on other things. A daemon or a
    // kernel thread also serves others, so only what it did during the wait does. All of systemd's daemons
    // are its children, but they live on after it has what it waited for.
    const Thread& waker = *wait.waker;
    const bool is_child = !waker.in_kernel && descends_from(waker, thread) && end_of(waker) <= link.until;
    follow(link, waker, &wait, is_child ? link.since : from);
  }

  // A job manager that is busy when a job ends is not woken by it, and yet starts the next job because of it.
  // Gives the last child that ended so, from the start of `wait` until now.
  [[nodiscard]] const Thread* unheard_child(const Link& link, const Wait& wait) const {
    const bool started_the_next = link.waiter != nullptr && link.waiter->wait == nullptr;
    if (!started_the_next || std::ranges::none_of(link.thread->waits, listens_for_children)) return nullptr;
    Microseconds after = std::max(link.since, listens_for_children(wait) ? wait.to : wait.from);
    const Thread* last = nullptr;
    for (const Thread* child : link.thread->children) {
      if (child->exited.value_or(after) <= after || *child->exited >= now_) continue;
      last = child;
      after = *child->exited;
    }
    return last;
  }

  void follow(const Link& link, const Thread& next, const Wait* wait, Microseconds since) {
    const auto known =
        std::find_if(chain_.begin(), chain_.end(), [&](const Link& each) { return each.thread == &next; });
    if (known != chain_.end()) {
      chain_.erase(known + 1, chain_.end());
    } else {
      chain_.push_back(
          {&next, since, now_, &path_.waiters.emplace_back(Waiter{link.thread, wait, link.waiter})});
    }
  }

  // The log says how long a thread waited for a CPU but not when. Most of that follows its wake-up.
  void add_awake(const Link& link, Microseconds from) {
    const Thread& thread = *link.thread;
    const auto queued_by = [&](Microseconds time) -> Microseconds {
      const auto after = std::partition_point(thread.sightings.begin(), thread.sightings.end(),
                                              [&](const Sighting& each) { return each.time <= time; });
      if (after != thread.sightings.begin()) return (after - 1)->queued;
      return thread.creator != nullptr || thread.sightings.empty() ? 0 : after->queued;
    };
    const Microseconds queued = std::clamp<Microseconds>(queued_by(now_) - queued_by(from), 0, now_ - from);
    add(link, from + queued, Step::Kind::running);
    add(link, from, Step::Kind::queued);
  }

  void add(const Link& link, Microseconds from, Step::Kind kind, const Wait* wait = nullptr) {
    if (from < now_) path_.steps.push_back({from, now_, link.thread, kind, wait, link.waiter});
    now_ = from;
  }

  static constexpr int most_hops = 100;

  Path& path_;
  Microseconds now_;
  std::vector<Link> chain_;
  Microseconds last_hop_ = -1;
  int hops_ = 0;
};

}  // namespace

Goal choose_goal(const Log& log, std::string_view wanted) {
  const std::string name(wanted.empty() && log.target != 0 ? std::to_string(log.target) : wanted);
  const auto rank = [](const Thread& thread) {
    return std::tuple(thread.exited.has_value(), end_of(thread));
  };
  const Thread* best = nullptr;
  std::vector<std::string> names;
  for (const Thread& thread : log.threads) {
    if (thread.sightings.empty()) continue;
    names.insert(names.end(), thread.names.begin(), thread.names.end());
    const bool matches = name.empty() || name == std::to_string(thread.id) ||
                         std::find(thread.names.begin(), thread.names.end(), name) != thread.names.end();
    if (matches && (best == nullptr || rank(thread) > rank(*best))) best = &thread;
  }
  if (best == nullptr) {
    std::sort(names.begin(), names.end());
    names.erase(std::unique(names.begin(), names.end()), names.end());
    const auto guess = source::did_you_mean(name, names);
    throw std::runtime_error(fmt::format("the log has no thread with the id or name '{}'{}", name,
                                         guess.empty() ? "" : "; " + guess[0].message));
  }
  // What came before the target's first act is the tracer's own start.
  const auto target = std::find_if(log.threads.begin(), log.threads.end(), [&](const Thread& each) {
    return each.id == log.target && !each.sightings.empty();
  });
  const bool under_target =
      target != log.threads.end() && (best == &*target || descends_from(*best, *target));
  return {best, under_target ? target->sightings.front().time : log.start, end_of(*best)};
}

Path find_path(const Goal& goal) {
  Path path{.goal = goal};
  Walker(path).run();
  return path;
}

}  // namespace spile::critical_path
