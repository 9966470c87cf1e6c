#include "platform/system/clock.hpp"

#include <chrono>
#include <sstream>

#include "platform/base/files.hpp"

namespace spile {
namespace {

// The first line is "monotonic SECONDS NANOSECONDS", as time_namespaces(7) has it.
std::chrono::nanoseconds namespace_offset() {
  std::istringstream words(read_file_or_empty("/proc/self/timens_offsets"));
  std::string clock;
  std::int64_t seconds = 0, nanoseconds = 0;
  words >> clock >> seconds >> nanoseconds;
  return std::chrono::seconds(seconds) + std::chrono::nanoseconds(nanoseconds);
}

}  // namespace

std::int64_t kernel_monotonic_ns() {
  static const std::chrono::nanoseconds offset = namespace_offset();
  return (std::chrono::steady_clock::now().time_since_epoch() - offset).count();
}

}  // namespace spile
