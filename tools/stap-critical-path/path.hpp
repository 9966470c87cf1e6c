// The critical path: for each moment before a goal, the one thread or device that the goal was waiting for.
#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "tools/stap-critical-path/log.hpp"

namespace spile::critical_path {

// One link in a chain of threads that wait for each other.
struct Waiter {
  const Thread* thread = nullptr;
  const Wait* wait = nullptr;    // null if the thread does not exist yet, and waits to be started
  const Waiter* next = nullptr;  // who waits for this thread in turn
};

struct Step {
  enum class Kind : std::uint8_t { running, queued, waiting };

  Microseconds from = 0, to = 0;
  const Thread* thread = nullptr;
  Kind kind = Kind::running;
  const Wait* wait = nullptr;      // for Kind::waiting
  const Waiter* waiter = nullptr;  // null on the goal's own thread
};

struct Goal {
  const Thread* thread = nullptr;
  Microseconds from = 0, to = 0;
  std::string request;  // that the thread finished, if the goal is not its end
};

struct Path {
  Goal goal;
  std::vector<Step> steps;  // in order, and without gaps
  std::deque<Waiter> waiters;
};

// `wanted` is a thread's id or name. If it is empty, the goal is the log's target, or else the last to exit.
// Throws std::runtime_error if there is no such thread.
Goal choose_goal(const Log& log, std::string_view wanted);

Path find_path(const Goal& goal);

}  // namespace spile::critical_path
