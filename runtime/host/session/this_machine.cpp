#include "runtime/host/session/this_machine.hpp"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "platform/system/clock.hpp"
#include "runtime/host/attach/running_kernel.hpp"

namespace spile::host {
namespace {

constexpr std::size_t page_size = 4096;

std::int64_t pair_of(std::uint64_t high, std::uint32_t low) { return high << 32 | low; }

std::int64_t wall_clock_ns() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

// Through the kernel, so that a bad address is an error rather than a crash.
bool read_own_memory(std::uint64_t address, void* into, std::size_t size) {
  const iovec to{into, size};
  const iovec from{reinterpret_cast<void*>(address), size};
  return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == static_cast<ssize_t>(size);
}

// A page at a time, because the one after the string's end may be missing.
std::optional<std::string> read_own_string(std::uint64_t address, std::size_t most_bytes) {
  std::string text;
  while (text.size() < most_bytes) {
    const std::size_t have = text.size();
    const std::size_t size = std::min(most_bytes - have, page_size - (address + have) % page_size);
    text.resize(have + size);
    if (!read_own_memory(address + have, &text[have], size)) return std::nullopt;
    if (const std::size_t end = text.find('\0', have); end != std::string::npos) return text.substr(0, end);
  }
  return text;
}

}  // namespace

std::int64_t timezone_offset() {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  return localtime_r(&now, &local) == nullptr ? 0 : local.tm_gmtoff;
}

ThisMachine::ThisMachine(KernelSide* kernel, Stacks& stacks, std::int64_t target)
    : kernel_(kernel),
      stacks_(stacks),
      target_(target),
      pid_tgid_(kernel != nullptr ? kernel->context(ir::Context::pid_tgid) : pair_of(getpid(), gettid())) {}

std::int64_t ThisMachine::context(ir::Context which) {
  switch (which) {
    case ir::Context::pid_tgid: return pid_tgid_;
    case ir::Context::uid_gid: return pair_of(getgid(), getuid());
    case ir::Context::cpu: return sched_getcpu();
    case ir::Context::any_task:
    case ir::Context::task: return kernel_ != nullptr ? kernel_->context(ir::Context::task) : 0;
    case ir::Context::monotonic_ns: return kernel_monotonic_ns();
    case ir::Context::wall_clock_ns: return wall_clock_ns();
    case ir::Context::random: return static_cast<std::int64_t>(random_());
    case ir::Context::target_pid: return target_;
    case ir::Context::staprun_pid: return pid_tgid_ >> 32;
    case ir::Context::online_cpus: return sysconf(_SC_NPROCESSORS_ONLN);
    case ir::Context::page_size: return getpagesize();
    case ir::Context::timezone_offset: return timezone_offset();
  }
  return 0;
}

std::string ThisMachine::task_name() {
  std::array<char, 16> name{};
  prctl(PR_GET_NAME, name.data());
  return name.data();
}

std::uint64_t ThisMachine::relocate(const ir::Address& address) { return host::relocate(address); }

bool ThisMachine::read(ir::Space space, std::uint64_t address, std::span<std::byte> into) {
  if (space == ir::Space::user) return read_own_memory(address, into.data(), into.size());
  return kernel_ != nullptr && kernel_->read_memory(address, into);
}

std::optional<std::string> ThisMachine::read_string(ir::Space space, std::uint64_t address,
                                                    std::size_t most_bytes) {
  if (space == ir::Space::user) return read_own_string(address, most_bytes);
  return kernel_ != nullptr ? kernel_->read_string(address, most_bytes) : std::nullopt;
}

}  // namespace spile::host
