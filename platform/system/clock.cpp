#include "platform/system/clock.hpp"

#include <sched.h>
#include <chrono>
#include <sstream>

#include "platform/base/files.hpp"
#include "platform/system/processes.hpp"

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

void enter_pending_time_namespace() {
  const Descriptor pending(open("/proc/self/ns/time_for_children", O_RDONLY | O_CLOEXEC));
  if (linked_path(path_of(pending)) != linked_path("/proc/self/ns/time")) setns(pending.get(), CLONE_NEWTIME);
}

std::int64_t kernel_monotonic_ns() {
  static const std::chrono::nanoseconds offset = namespace_offset();
  return (std::chrono::steady_clock::now().time_since_epoch() - offset).count();
}

}  // namespace spile
