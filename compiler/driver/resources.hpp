// The time, memory, stack and downloads that the compiler uses.
#pragma once

#include <sys/resource.h>

#include <chrono>
#include <optional>
#include <string>

namespace spile::driver {

class Stopwatch {
 public:
  Stopwatch() { restart(); }

  // Such as "using 5120kb, in 3usr/1sys/4real ms", since the last lap. The memory is the peak so far.
  std::string lap();

 private:
  void restart();

  rusage usage_{};
  std::chrono::steady_clock::time_point time_;
};

// Makes room for passes that recurse over a tree of syntax::max_tree_depth. The old limit must be back
// before anything else is run, as it would be inherited and sizes the stacks of threads.
class LargeStack {
 public:
  LargeStack();
  ~LargeStack();
  LargeStack(const LargeStack&) = delete;
  LargeStack& operator=(const LargeStack&) = delete;

 private:
  rlimit previous_{};
};

// Applies --download-debuginfo. The debuginfod client takes its settings from the environment, which must be
// as it was before the command of -c inherits it.
class DownloadSettings {
 public:
  explicit DownloadSettings(const std::string& choice);
  ~DownloadSettings();
  DownloadSettings(const DownloadSettings&) = delete;
  DownloadSettings& operator=(const DownloadSettings&) = delete;

 private:
  const char* variable_ = nullptr;
  std::optional<std::string> previous_;
};

// Lowers both the soft and the hard limit. Throws std::system_error.
void limit_resource(int resource, rlim_t amount);

}  // namespace spile::driver
