#include "tools/stap/relay.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <stop_token>

#include "platform/base/files.hpp"
#include "platform/base/threads.hpp"
#include "runtime/host/session/json_records.hpp"

namespace spile::remote {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// One request often arrives twice: timeout(1) and sudo(8) signal both the process and its group.
constexpr Clock::duration echo = 300ms;

Descriptor divert_interruptions() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGQUIT}) sigaddset(&signals, signal);
  struct sigaction hangup{};
  sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) sigaddset(&signals, SIGHUP);  // nohup(1)
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_IGN);
  return Descriptor(check(signalfd(-1, &signals, SFD_CLOEXEC), "cannot catch signals"));
}

// A thread of its own keeps the links alive and answers Ctrl-C, even while the output's reader stalls.
class Pulse {
 public:
  explicit Pulse(const std::list<Link>& links)
      : links_(links), thread_(thread_without_signals([this](const std::stop_token& end) { run(end); })) {}

  void stop_scripts() {
    if (!stopping_.exchange(true)) tell_all(stop_request);
  }

 private:
  void tell_all(char byte) const {
    for (const Link& link : links_) link.signal(byte);
  }

  void run(const std::stop_token& end) {
    const std::stop_callback ring(end, [this] { eventfd_write(bell_.get(), 1); });
    std::optional<Clock::time_point> interrupted_at;
    for (; !end.stop_requested(); tell_all(heartbeat)) {
      std::array<pollfd, 2> watched = {{{signals_.get(), POLLIN}, {bell_.get(), POLLIN}}};
      poll(watched.data(), watched.size(), std::chrono::milliseconds(heartbeat_interval).count());
      signalfd_siginfo signal{};
      if (watched[0].revents == 0 || read(signals_.get(), &signal, sizeof signal) <= 0) continue;
      if (!interrupted_at) interrupted_at = Clock::now();
      if (Clock::now() - *interrupted_at > echo) {
        write_fully(STDERR_FILENO, "ERROR: interrupted again; quitting without waiting for the hosts\n");
        _exit(EXIT_FAILURE);
      }
      stop_scripts();
    }
  }

  const std::list<Link>& links_;
  Descriptor signals_ = divert_interruptions();
  Descriptor bell_{check(eventfd(0, EFD_CLOEXEC), "cannot make an eventfd")};
  std::atomic<bool> stopping_ = false;
  std::jthread thread_;
};

}  // namespace

int relay(std::list<Link>& links, host::OutputFiles& output, bool is_json) {
  Pulse pulse(links);
  int write_failure = 0;
  bool failed = false;
  LinkWatcher watcher(links);
  for (std::size_t running = links.size(); running > 0;) {
    for (Link* link : watcher.wait(-1ms)) {
      std::string text = link->take_output();
      if (link->status() == status_link_failed) {
        const std::string message =
            fmt::format("lost the connection to {}, so its output is incomplete", link->url());
        fmt::print(stderr, "ERROR: {}\n", message);
        if (is_json)
          text += host::JsonRecords("").loss({"host", 1, link->url(), "the connection was lost"}, message);
      }
      if (write_failure == 0) write_failure = output.write(text);
      if (write_failure != 0) pulse.stop_scripts();
      failed |= link->status().value_or(0) != 0;
      running -= link->status() ? 1 : 0;
    }
  }
  if (write_failure != 0 && write_failure != EPIPE)
    throw_errno("cannot write to " + output.name(), write_failure);
  return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

}  // namespace spile::remote
