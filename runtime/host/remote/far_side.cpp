#include "runtime/host/remote/far_side.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/utsname.h>

#include <atomic>
#include <csignal>
#include <stdexcept>

#include "platform/base/files.hpp"
#include "platform/base/threads.hpp"
#include "runtime/host/remote/protocol.hpp"

namespace spile::remote {
namespace {

struct StapLeft {};

std::atomic<bool> link_was_lost = false;

std::size_t read_input(char* buffer, std::size_t size) {
  const ssize_t count = TEMP_FAILURE_RETRY(read(STDIN_FILENO, buffer, size));
  if (count <= 0) throw StapLeft{};
  return count;
}

void answer(std::string_view bytes) {
  if (write_fully(STDOUT_FILENO, bytes) != 0) throw StapLeft{};
}

// Only the files that describe the kernel are given out.
std::string kernel_file(const std::string& path, const std::string& release) {
  const bool is_offered = path == "/sys/kernel/notes" || path == "/sys/kernel/btf/vmlinux" ||
                          path == "/proc/kallsyms" || path == "/proc/config.gz" ||
                          path == "/boot/config-" + release;
  return is_offered ? read_file_or_empty(path) : "";
}

void replace_by_nothing(int stream) {
  const Descriptor nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  dup2(nothing.get(), stream);
}

// The signal goes to the command of -c as well, as Ctrl-C on a terminal would.
void watch_link(int link) {
  const auto stop = [] { kill(getpgrp() == getpid() ? 0 : getpid(), SIGTERM); };
  pollfd watched{link, POLLIN};
  char byte = 0;
  while (poll(&watched, 1, std::chrono::milliseconds(longest_silence).count()) > 0 &&
         read(link, &byte, 1) == 1) {
    if (byte == stop_request) stop();
  }
  link_was_lost = true;
  // A write that waits on the dead link starts again after the signal, and then succeeds.
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) replace_by_nothing(stream);
  stop();
}

std::vector<std::string> receive_run(FieldReader& input) {
  static const Descriptor file = memory_file(input.field());  // It must stay open until staprun has read it.
  std::vector<std::string> words;
  for (std::size_t left = input.number(); left > 0; left--) {
    const std::string word = input.field();
    words.push_back(word == bundle_word ? path_of(file) : word);
  }
  const int link = check(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), "cannot copy a descriptor");
  replace_by_nothing(STDIN_FILENO);
  setpgid(0, 0);
  thread_without_signals([link] { watch_link(link); }).detach();
  return words;
}

}  // namespace

std::optional<std::vector<std::string>> receive_script() {
  utsname names{};
  uname(&names);
  FieldReader input(read_input);
  try {
    answer(
        fmt::format("\n{}{}\n{}{}", greeting, protocol_version, field(names.release), field(names.machine)));
    for (std::string request = input.field(); request != "run"; request = input.field()) {
      if (request != "read")
        throw std::runtime_error("--serve is for stap --remote, and got another request");
      answer(field(kernel_file(input.field(), names.release)));
    }
    return receive_run(input);
  } catch (const StapLeft&) {
    return std::nullopt;
  }
}

int final_status(int status) { return link_was_lost ? status_link_failed : status; }

}  // namespace spile::remote
