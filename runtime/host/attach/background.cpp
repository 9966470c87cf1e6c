#include "runtime/host/attach/background.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstddef>
#include <exception>
#include <memory>
#include <thread>

#include "platform/base/threads.hpp"
#include "platform/system/processes.hpp"

namespace spile::host {
namespace {

constexpr std::size_t most_closed_in_foreground = 24;

struct alignas(std::max_align_t) Stack {
  std::array<std::byte, 256 << 10> bytes;
};

void close_all_but(std::vector<int> kept) {
  std::sort(kept.begin(), kept.end());
  unsigned first = 0;
  for (const unsigned fd : kept) {
    if (fd > first) close_range(first, fd - 1, 0);
    first = fd + 1;
  }
  close_range(first, UINT_MAX, 0);
}

}  // namespace

Descriptor run_when_closed(std::vector<int> kept, const std::function<void()>& work) {
  std::array<int, 2> ends{};
  check(pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe");
  const Descriptor watched(ends[0]);
  Descriptor held(ends[1]);
  kept.push_back(watched.get());
  const pid_t middle = check(fork(), "cannot start the clean-up process");
  if (middle == 0) {
    setsid();
    prctl(PR_SET_NAME, "spile-cleanup");
    close_all_but(std::move(kept));
    if (chdir("/") != 0 || fork() != 0) _exit(0);
    char unused = 0;
    while (read(watched.get(), &unused, 1) < 0 && errno == EINTR) {
    }
    work();
    _exit(0);
  }
  while (waitpid(middle, nullptr, 0) < 0 && errno == EINTR) {
  }
  return held;
}

bool may_leave_work_behind() { return is_in_first_pid_namespace(); }

// A child does it, which shares the memory and the descriptors of the thread that waits for it.
void run_to_its_end(const std::function<void()>& work) {
  if (!may_leave_work_behind()) return work();
  struct Task {
    const std::function<void()>& work;
    std::exception_ptr failure;
  } task{work};
  const auto run = [](void* shared) {
    setpgid(0, 0);
    try {
      static_cast<Task*>(shared)->work();
    } catch (...) {
      static_cast<Task*>(shared)->failure = std::current_exception();
    }
    return 0;
  };
  const auto stack = std::make_unique_for_overwrite<Stack>();
  const SignalsBlocked blocked;
  const pid_t child = clone(run, stack.get() + 1, CLONE_VM | CLONE_FILES | CLONE_VFORK, &task);
  if (child < 0) return work();
  waitpid(child, nullptr, __WALL);
  if (task.failure) std::rethrow_exception(task.failure);
}

void close_attachments(std::vector<Descriptor> attachments, bool has_uprobes) {
  const auto close_one = [&](std::size_t index) {
    const auto work = [&] { attachments[index].reset(); };
    has_uprobes ? run_to_its_end(work) : work();
  };
  try {
    if (attachments.size() > most_closed_in_foreground && may_leave_work_behind()) {
      std::vector<int> fds(attachments.size());
      std::transform(attachments.begin(), attachments.end(), fds.begin(),
                     [](auto& held) { return held.get(); });
      const Descriptor release = run_when_closed(fds, [] {});
      attachments.clear();
      return;
    }
    std::vector<std::jthread> closers;
    for (std::size_t i = 1; i < attachments.size(); ++i) closers.emplace_back(close_one, i);
    if (!attachments.empty()) close_one(0);
  } catch (const std::system_error&) {
    attachments.clear();  // no process or thread could be had, so take the slow way
  }
}

}  // namespace spile::host
