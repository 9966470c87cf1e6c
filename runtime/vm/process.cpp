#include "runtime/vm/process.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <stdexcept>

namespace spile::vm {
namespace {

std::string read_to_end(int file, const std::string& what) {
  std::string contents;
  char block[1 << 16];
  while (long size = check(read(file, block, sizeof block), what)) contents.append(block, size);
  return contents;
}

void become(const Launch& launch, pid_t parent) {
  setsid();
  check(dup2(check(open("/dev/null", O_RDONLY | O_CLOEXEC), "/dev/null"), STDIN_FILENO), "dup2");
  check(dup2(launch.output, STDOUT_FILENO), "dup2");
  check(dup2(launch.output, STDERR_FILENO), "dup2");
  for (int file : launch.inherited) check(fcntl(file, F_SETFD, 0), "fcntl");
  if (launch.prepare) launch.prepare();
  check(prctl(PR_SET_PDEATHSIG, SIGKILL), "prctl");
  if (getppid() != parent) return;

  std::vector<char*> arguments;
  arguments.reserve(launch.command.size() + 1);
  for (const std::string& argument : launch.command) arguments.push_back(const_cast<char*>(argument.c_str()));
  arguments.push_back(nullptr);
  check(execvp(arguments[0], arguments.data()), "cannot run " + launch.command[0]);
}

}  // namespace

std::string path_of(const Descriptor& file) { return "/proc/self/fd/" + std::to_string(file.get()); }

Descriptor memory_file(std::string_view contents) {
  Descriptor file(check(memfd_create("spile-vm", MFD_CLOEXEC), "memfd_create"));
  while (!contents.empty())
    contents.remove_prefix(check(write(file.get(), contents.data(), contents.size()), "filling a memfd"));
  return file;
}

std::string read_file(const std::string& path) {
  Descriptor file(check(open(path.c_str(), O_RDONLY | O_CLOEXEC), "cannot read " + path));
  return read_to_end(file.get(), "cannot read " + path);
}

Process::Process(const Launch& launch) {
  int ends[2];
  check(pipe2(ends, O_CLOEXEC), "pipe");
  Descriptor complaints(ends[0]);
  {
    Descriptor complain(ends[1]);
    pid_t parent = getpid();
    pid_ = check(fork(), "fork");
    if (pid_ == 0) {
      try {
        become(launch, parent);
      } catch (const std::exception& error) {
        [[maybe_unused]] auto sent = write(complain.get(), error.what(), std::strlen(error.what()));
      }
      _exit(1);
    }
  }
  std::string complaint = read_to_end(complaints.get(), "pipe");
  if (complaint.empty()) return;
  wait();
  throw std::runtime_error(complaint);
}

Process::~Process() {
  if (pid_ < 0) return;
  kill(pid_, SIGKILL);
  wait();
}

bool Process::wait() {
  int status = 0;
  return waitpid(std::exchange(pid_, -1), &status, 0) > 0 && status == 0;
}

}  // namespace spile::vm
