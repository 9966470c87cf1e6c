#include "compiler/driver/resources.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "platform/base/descriptor.hpp"

namespace spile::driver {
namespace {

// Linux leaves at least 128 MiB free below the main stack, whatever the limit was at the start.
constexpr rlim_t large_stack_bytes = rlim_t{100} << 20;

long milliseconds_between(const timeval& from, const timeval& to) {
  return ((to.tv_sec - from.tv_sec) * 1'000'000 + to.tv_usec - from.tv_usec) / 1000;
}

}  // namespace

void Stopwatch::restart() {
  getrusage(RUSAGE_SELF, &usage_);
  time_ = std::chrono::steady_clock::now();
}

std::string Stopwatch::lap() {
  const Stopwatch before = *this;
  restart();
  return fmt::format("using {}kb, in {}usr/{}sys/{}real ms", usage_.ru_maxrss,
                     milliseconds_between(before.usage_.ru_utime, usage_.ru_utime),
                     milliseconds_between(before.usage_.ru_stime, usage_.ru_stime),
                     std::chrono::duration_cast<std::chrono::milliseconds>(time_ - before.time_).count());
}

LargeStack::LargeStack() {
  getrlimit(RLIMIT_STACK, &previous_);
  const rlimit large{std::clamp(large_stack_bytes, previous_.rlim_cur, previous_.rlim_max),
                     previous_.rlim_max};
  setrlimit(RLIMIT_STACK, &large);
}

LargeStack::~LargeStack() { setrlimit(RLIMIT_STACK, &previous_); }

DownloadSettings::DownloadSettings(const std::string& choice) {
  if (choice.empty() || choice == "yes") return;
  variable_ = choice == "no" ? "DEBUGINFOD_URLS" : "DEBUGINFOD_MAXTIME";
  if (const char* value = std::getenv(variable_)) previous_ = value;
  setenv(variable_, choice == "no" ? "" : choice.c_str(), 1);
}

DownloadSettings::~DownloadSettings() {
  if (previous_) {
    setenv(variable_, previous_->c_str(), 1);
  } else if (variable_ != nullptr) {
    unsetenv(variable_);
  }
}

void limit_resource(int resource, rlim_t amount) {
  const rlimit limit{amount, amount};
  check(setrlimit(resource, &limit), "cannot apply an --rlimit option");
}

}  // namespace spile::driver
