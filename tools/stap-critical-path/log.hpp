// The log of examples/scheduler/waits.stp, as the life of each thread.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace spile::critical_path {

using Microseconds = std::int64_t;

struct Thread;

struct Wait {
  Microseconds from = 0, to = 0;
  std::string operation;          // such as "read /etc/motd"; empty if it is unknown
  const Thread* waker = nullptr;  // null if an interrupt ended the wait
  std::string cause;              // otherwise, such as "a timer"
};

// What a thread's own record says about it.
struct Sighting {
  Microseconds time = 0;
  Microseconds queued = 0;  // its total wait for a CPU so far
  std::string label;        // its name and id, and its command and control group if they are known
};

// A thread's wait for a CPU, which ended when it got this one.
struct Delay {
  Microseconds from = 0, to = 0;
  std::int64_t cpu = 0;
};

// All text is printable ASCII. A thread id that is used again makes another Thread.
struct Thread {
  std::int64_t id = 0;
  const Thread* creator = nullptr;  // null if it is older than the log
  bool in_kernel = false;           // known only if it has a creator
  Microseconds born = 0;
  std::optional<Microseconds> exited;
  std::vector<std::string> names;
  std::vector<const Thread*> children;
  std::vector<Wait> waits;  // in order
  std::vector<Sighting> sightings;
  std::vector<Delay> delays;  // in order; only in a log of slow requests

  // The first sighting at or after `time`, or else the last. Null if there is none.
  [[nodiscard]] const Sighting* sighting_after(Microseconds time) const;
  [[nodiscard]] std::string label_at(Microseconds time) const;
};

// A thread has a CPU from `from` until the next such turn.
struct Turn {
  Microseconds from = 0;
  std::int64_t id = 0;
  std::string label;
};

struct SlowRequest {
  const Thread* thread = nullptr;
  Microseconds from = 0, to = 0;
  std::string name;
  std::size_t line = 0;
};

struct Log {
  std::int64_t target = 0;
  Microseconds start = 0;
  std::deque<Thread> threads;
  std::map<std::int64_t, std::vector<Turn>> turns;  // by CPU
  std::vector<SlowRequest> slow_requests;
  std::vector<std::size_t> unreadable_lines;
};

// Throws std::runtime_error if the text is no such log.
Log parse_log(std::string_view text);

}  // namespace spile::critical_path
