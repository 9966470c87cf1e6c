#include "runtime/host/attach/background.hpp"
#include "platform/system/processes.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <climits>
#include <thread>

namespace spile::host {
namespace {

constexpr std::size_t most_closed_in_foreground = 24;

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

void close_attachments(std::vector<Descriptor> attachments) {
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
    for (std::size_t i = 1; i < attachments.size(); ++i)
      closers.emplace_back([&, i] { attachments[i].reset(); });
    if (!attachments.empty()) attachments[0].reset();
  } catch (const std::system_error&) {
    attachments.clear();  // no process or thread could be had, so take the slow way
  }
}

}  // namespace spile::host
