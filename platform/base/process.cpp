#include "platform/base/process.hpp"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>
#include <stdexcept>

#include "platform/base/files.hpp"
#include "platform/base/text.hpp"

namespace spile {
namespace {

void become(const Launch& launch, pid_t parent) {
  const auto redirect = [](int file, int stream) {
    if (file >= 0) check(dup2(file, stream), "cannot redirect a stream");
  };
  if (launch.is_isolated) {
    setsid();
    redirect(check(open("/dev/null", O_RDONLY | O_CLOEXEC), "/dev/null"), STDIN_FILENO);
  }
  redirect(launch.input, STDIN_FILENO);
  redirect(launch.output, STDOUT_FILENO);
  redirect(launch.errors, STDERR_FILENO);
  for (const int file : launch.inherited) check(fcntl(file, F_SETFD, 0), "cannot pass on a descriptor");
  if (launch.prepare) launch.prepare();
  if (launch.is_isolated) {
    // This comes last, since a change of credentials cancels it.
    check(prctl(PR_SET_PDEATHSIG, SIGKILL), "prctl");
    if (getppid() != parent) return;
  }
  execute(launch.command);
}

}  // namespace

std::string environment(const char* name, const std::string& usual) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : usual;
}

std::string find_on_path(const std::string& name, const std::string& root, const std::string& folders) {
  for (const std::string_view folder : split(folders, ":")) {
    std::string path = fmt::format("{}{}/{}", root, folder, name);
    if (is_regular_file(path) && access(path.c_str(), X_OK) == 0) return path;
  }
  return "";
}

std::vector<char*> argument_vector(const std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) pointers[i] = const_cast<char*>(words[i].c_str());
  return pointers;
}

std::filesystem::path program_folder() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path();
}

void execute(const std::vector<std::string>& command) {
  execvp(command.at(0).c_str(), argument_vector(command).data());
  const int error = errno;
  throw_errno("cannot run '" + command[0] + "'", error);
}

// A successful exec closes the pipe, so the parent reads either nothing or the reason for a failure.
Process::Process(const Launch& launch) {
  int ends[2];
  check(pipe2(ends, O_CLOEXEC), "cannot make a pipe");
  const Descriptor reader(ends[0]);
  Descriptor writer(ends[1]);
  const pid_t parent = getpid();
  pid_ = check(fork(), "cannot start '" + launch.command.at(0) + "'");
  if (pid_ == 0) {
    try {
      become(launch, parent);
    } catch (const std::exception& error) {
      write_fully(writer.get(), error.what());
    }
    _exit(1);
  }
  writer.reset();
  const std::string failure = read_to_end(reader.get(), "a pipe");
  if (failure.empty()) return;
  wait();
  throw std::runtime_error(failure);
}

Process::~Process() {
  if (pid_ < 0 || status_) return;
  kill(pid_, SIGKILL);
  wait();
}

int Process::wait() {
  int found = -1;
  if (status_) return *status_;
  TEMP_FAILURE_RETRY(waitpid(pid_, &found, 0));
  return status_.emplace(found);
}

std::optional<int> Process::status() {
  if (int found = 0; !status_ && waitpid(pid_, &found, WNOHANG) == pid_) status_ = found;
  return status_;
}

CommandResult run_command(const std::vector<std::string>& command) {
  const Descriptor log = memory_file();
  const bool succeeded = Process({.command = command, .output = log.get()}).wait() == 0;
  return {succeeded, read_file(path_of(log))};
}

}  // namespace spile
