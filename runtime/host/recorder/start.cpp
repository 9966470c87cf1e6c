// Puts a session into the background.
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include "platform/base/files.hpp"
#include "runtime/host/recorder/keeper.hpp"

namespace spile::recorder {
namespace {

constexpr int patience_at_boot_seconds = 60;

// The starter's terminal, pipes and locks must not stay held.
void leave_starter(const Descriptor& kept) {
  setsid();
  if (kept.get() > STDERR_FILENO + 1) close_range(STDERR_FILENO + 1, kept.get() - 1, 0);
  close_range(kept.get() + 1, UINT_MAX, 0);
  const Descriptor nothing(check(open("/dev/null", O_RDONLY), "cannot open /dev/null"));
  dup2(nothing.get(), STDIN_FILENO);
}

int run_reporting_errors(const abi::Bundle& bundle, const host::SessionOptions& options) {
  try {
    return host::run_session(bundle, options);
  } catch (const std::exception& error) {
    fmt::print(stderr, "ERROR: {}\n", error.what());
    return EXIT_FAILURE;
  }
}

int record(const std::string& name, Mode mode, const abi::Bundle& bundle, host::SessionOptions& options,
           Descriptor starter) {
  try {
    leave_starter(starter);
    Keeper keeper(name, mode, options, starter);
    starter.reset();
    if (mode == Mode::boot) options.output_path.clear();
    options.on_live = [&keeper] { keeper.probes_are_live(); };
    const int status = run_reporting_errors(bundle, options);
    keeper.finish(status);
    return status;
  } catch (const std::exception& error) {
    send_packet(starter, Tag::message, fmt::format("ERROR: {}\n", error.what()));
    send_packet(starter, Tag::ended, std::to_string(EXIT_FAILURE));
    return EXIT_FAILURE;
  }
}

// Gives the exit status of a script that failed to start, or 0.
int await_start(const std::string& name, Mode mode, const Descriptor& script) {
  pollfd answer{script.get(), POLLIN};
  if (mode == Mode::boot && poll(&answer, 1, patience_at_boot_seconds * 1000) == 0) {
    throw std::runtime_error(
        fmt::format("{} has not started in {} s; going on without waiting", name, patience_at_boot_seconds));
  }
  while (const std::optional<Packet> packet = receive_packet(script)) {
    if (packet->tag == Tag::live) return EXIT_SUCCESS;
    if (packet->tag == Tag::ended) return std::stoi(packet->text);
    write_fully(packet->tag == Tag::output ? STDOUT_FILENO : STDERR_FILENO, packet->text);
  }
  throw std::runtime_error(fmt::format("{} was killed while it started", name));
}

}  // namespace

int start(const std::string& name, Mode mode, const abi::Bundle& bundle, host::SessionOptions options) {
  std::array<int, 2> ends{};
  check(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "cannot make a socket");
  Descriptor script(ends[0]), starter(ends[1]);
  const pid_t pid = check(fork(), "cannot start a background process");
  if (pid == 0) {
    script.reset();
    std::exit(record(name, mode, bundle, options, std::move(starter)));
  }
  starter.reset();
  if (const int status = await_start(name, mode, script)) return status;
  if (mode == Mode::file) fmt::print("{}\n", pid);
  if (mode == Mode::memory) fmt::print(stderr, "{}", how_to_reconnect(name));
  return EXIT_SUCCESS;
}

}  // namespace spile::recorder
