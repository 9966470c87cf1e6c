#include "runtime/host/session/signals.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <string_view>

#include "platform/base/descriptor.hpp"

namespace spile::host {
namespace {

// One request often arrives twice: timeout(1) and sudo(8) signal both the process and its group.
constexpr std::int64_t echo_ms = 300;

int alarm_bell = -1;  // an eventfd
std::atomic<std::int64_t> interrupted_at_ms = -1;

void wake(int /*signal*/) {
  const int saved = errno;
  eventfd_write(alarm_bell, 1);
  errno = saved;
}

void interrupt(int signal) {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  const std::int64_t now_ms = now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
  if (!interrupted()) interrupted_at_ms = now_ms;
  if (now_ms - interrupted_at_ms > echo_ms) {
    constexpr std::string_view message = "ERROR: interrupted again; quitting without finishing the script\n";
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, message.data(), message.size());
    _exit(1);
  }
  wake(signal);
}

void handle(int signal, void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  check(sigaction(signal, &action, nullptr), "cannot catch a signal");
}

bool is_ignored(int signal) {
  struct sigaction action{};
  return sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

}  // namespace

void catch_signals() {
  alarm_bell = check(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot make an eventfd");
  for (const int signal : {SIGINT, SIGTERM, SIGQUIT}) handle(signal, interrupt);
  if (!is_ignored(SIGHUP)) handle(SIGHUP, interrupt);  // nohup(1)
  // Caught rather than ignored, because the commands that staprun starts would inherit that.
  for (const int signal : {SIGCHLD, SIGPIPE, SIGXFSZ}) handle(signal, wake);
}

bool interrupted() { return interrupted_at_ms >= 0; }

void sleep_at_most(std::chrono::nanoseconds time, const std::vector<int>& descriptors) {
  std::vector<pollfd> watched = {{alarm_bell, POLLIN}};
  for (const int fd : descriptors) watched.push_back({fd, POLLIN});
  const std::int64_t ns = std::max<std::int64_t>(time.count(), 0);
  const timespec timeout{ns / 1'000'000'000, ns % 1'000'000'000};
  eventfd_t rings = 0;
  if (ppoll(watched.data(), watched.size(), &timeout, nullptr) > 0 && watched[0].revents != 0)
    eventfd_read(alarm_bell, &rings);
}

}  // namespace spile::host
