#include "runtime/host/remote/far_side.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/utsname.h>

#include <sys/eventfd.h>
#include <sys/file.h>
#include <atomic>
#include <csignal>
#include <stdexcept>

#include "platform/base/files.hpp"
#include "platform/base/threads.hpp"
#include "platform/system/cgroups.hpp"
#include "platform/system/processes.hpp"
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

CgroupFiles chosen_files(FieldReader& input) {
  const CgroupChoice choice{input.field(), input.field()};
  return CgroupFiles(find_cgroup(choice));
}

std::string answer_to(const std::string& request, FieldReader& input, const std::string& release) {
  if (request == "read") return field(kernel_file(input.field(), release));
  if (request != "list" && request != "fetch")
    throw std::runtime_error("--serve is for stap --remote, and got another request");
  const CgroupFiles files = chosen_files(input);
  if (request == "fetch") {
    const std::string path = files.find(input.field());
    return field(path_for_owner(path)) + field(path.empty() ? "" : read_file(path));
  }
  std::string paths;
  for (const std::string& path : files.mapped()) paths += path + '\0';
  return field(paths);
}

// While a far side runs, it holds a shared lock on its own program.
Descriptor own_program() { return Descriptor(open("/proc/self/exe", O_RDONLY | O_CLOEXEC)); }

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
    if (byte == totals_request) eventfd_write(totals_requests(), 1);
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
  static const Descriptor program = own_program();
  flock(program.get(), LOCK_SH);
  try {
    answer(
        fmt::format("\n{}{}\n{}{}", greeting, protocol_version, field(names.release), field(names.machine)));
    for (std::string request = input.field(); request != "run"; request = input.field())
      answer(answer_to(request, input, names.release));
    return receive_run(input);
  } catch (const StapLeft&) {
    return std::nullopt;
  }
}

int totals_requests() {
  static const Descriptor counter(check(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot make an eventfd"));
  return counter.get();
}

void await_far_sides() {
  constexpr int patience_seconds = 180;
  const Descriptor program = own_program();
  for (int idle = 0; idle < patience_seconds; sleep(1)) {
    idle = flock(program.get(), LOCK_EX | LOCK_NB) == 0 ? idle + 1 : 0;
    flock(program.get(), LOCK_UN);
  }
}

int final_status(int status) { return link_was_lost ? status_link_failed : status; }

}  // namespace spile::remote
