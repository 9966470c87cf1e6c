// Tells a user at a terminal what a long wait is for.
#pragma once

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>

namespace spile {

// While it lives, keeps a line such as "indexing vmlinux: 40%, 3 s" on standard error, and then erases it.
// A wait that is over within half a second shows nothing, and neither does a log or a background job.
class Progress {
 public:
  explicit Progress(std::string activity) : activity_(std::move(activity)) {
    const char* terminal = std::getenv("TERM");
    if (tcgetpgrp(STDERR_FILENO) != getpgrp() || terminal == nullptr || terminal == std::string_view("dumb"))
      return;
    for (char& letter : activity_)
      if (static_cast<unsigned char>(letter) < ' ') letter = '?';
    painter_ = std::jthread([this](const std::stop_token& stop) { paint_until(stop); });
  }

  // Any thread may call this.
  void advance(std::uint64_t done, std::uint64_t total) {
    if (total != 0) percent_ = static_cast<int>(done * 100 / total);
  }

 private:
  void paint_until(const std::stop_token& stop) const {
    constexpr std::chrono::milliseconds interval{500};
    const auto start = std::chrono::steady_clock::now();
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any timer;
    bool painted = false;
    while (!timer.wait_for(lock, stop, interval, [&stop] { return stop.stop_requested(); })) {
      paint(std::chrono::duration_cast<std::chrono::seconds>(std::chrono::steady_clock::now() - start));
      painted = true;
    }
    if (painted) std::fputs("\r\033[K", stderr);
  }

  void paint(std::chrono::seconds elapsed) const {
    const int percent = percent_;
    std::string line = fmt::format("{}: {}{} s", activity_, percent < 0 ? "" : fmt::format("{}%, ", percent),
                                   elapsed.count());
    // A line that wraps could not be erased.
    winsize window{};
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0 && line.size() >= window.ws_col)
      line.erase(0, line.size() - window.ws_col + 1);
    std::fputs(("\r\033[K" + line).c_str(), stderr);
  }

  std::string activity_;
  std::atomic<int> percent_ = -1;
  std::jthread painter_;
};

}  // namespace spile
