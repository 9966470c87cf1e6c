// No system call tells a process how an outer namespace numbers another, so this reads the task list.
#include "runtime/host/pid_namespace/global_pid.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <stdexcept>
#include <string_view>
#include "platform/system/btf.hpp"

namespace spile::host {
namespace {

// Gives 0 on a fault, which a task that ends meanwhile can cause.
template <typename Word>
Word read(KernelSide& kernel, std::uint64_t address) {
  Word word = 0;
  return kernel.read_memory(address, std::as_writable_bytes(std::span(&word, 1))) ? word : 0;
}

}  // namespace

std::int64_t global_pid(KernelSide& kernel, int pid) {
  if (kernel.context(ir::Context::pid_tgid) >> 32 == getpid()) return pid;

  KernelTypes types;
  const std::uint64_t link = types.offset_of("task_struct", "tasks");
  const std::uint64_t thread_pid = types.offset_of("task_struct", "thread_pid");
  const std::uint64_t level = types.offset_of("pid", "level");
  const std::uint64_t number = types.offset_of("upid", "nr");
  const std::uint64_t space = types.offset_of("upid", "ns");
  const auto pointer = [&kernel](std::uint64_t address) { return read<std::uint64_t>(kernel, address); };

  // A struct pid ends with one upid for each namespace that can see it, outermost first.
  const std::uint64_t self = kernel.context(ir::Context::task);
  const std::uint64_t own_ids = pointer(self + thread_pid);
  const auto own_level = read<std::uint32_t>(kernel, own_ids + level);
  const std::uint64_t outermost = types.offset_of("pid", "numbers");
  const std::uint64_t local = outermost + own_level * types.size_of("upid");
  const std::uint64_t own_space = pointer(own_ids + local + space);

  constexpr int most_tasks = 1 << 22;  // PID_MAX_LIMIT
  std::uint64_t task = self;
  for (int seen = 0; seen < most_tasks; seen++) {
    const std::uint64_t ids = pointer(task + thread_pid);
    if (read<std::int32_t>(kernel, ids + local + number) == pid &&
        read<std::uint32_t>(kernel, ids + level) >= own_level && pointer(ids + local + space) == own_space)
      return read<std::int32_t>(kernel, ids + outermost + number);
    const std::uint64_t next = pointer(task + link);
    if (next == self + link) break;
    task = next == 0 ? self : next - link;
  }
  throw std::runtime_error(fmt::format("there is no process {} in this pid namespace", pid));
}

}  // namespace spile::host
