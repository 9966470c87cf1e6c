#include "runtime/host/session/commands.hpp"

#include <fmt/core.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <wordexp.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <stdexcept>

namespace spile::host {
namespace {

constexpr const char* shell = "/bin/sh";

std::vector<std::string> split_command(const std::string& line) {
  wordexp_t expansion{};
  const int problem = wordexp(line.c_str(), &expansion, WRDE_NOCMD);
  if (problem == WRDE_BADCHAR || problem == WRDE_CMDSUB) return {shell, "-c", line};
  if (problem != 0)
    throw std::runtime_error(
        fmt::format("the command of -c has a syntax error (an unmatched quote?): {}", line));
  std::vector<std::string> words(expansion.we_wordv, expansion.we_wordv + expansion.we_wordc);
  wordfree(&expansion);
  if (words.empty()) throw std::runtime_error("the command of -c is empty");
  return words;
}

std::vector<char*> argument_vector(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

[[noreturn]] void exec_when_released(int gate, char* const* arguments) {
  char go = 0;
  if (TEMP_FAILURE_RETRY(read(gate, &go, 1)) == 1) {
    execvp(arguments[0], arguments);
    std::fprintf(stderr, "ERROR: cannot run '%s': %s\n", arguments[0], std::strerror(errno));
  }
  _exit(1);
}

}  // namespace

TargetCommand::TargetCommand(const std::string& line) {
  std::vector<std::string> words = split_command(line);
  program_ = words[0];
  const std::vector<char*> arguments = argument_vector(words);
  std::array<int, 2> ends{};
  check(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "cannot start the command of -c");
  gate_.reset(ends[0]);
  const Descriptor inner(ends[1]);
  pid_ = check(fork(), "cannot start the command of -c");
  if (pid_ != 0) return;
  gate_.reset();
  exec_when_released(inner.get(), arguments.data());
}

void TargetCommand::release() {
  // This fails only if the process was killed, which status() tells.
  if (gate_) send(gate_.get(), "", 1, MSG_NOSIGNAL);
  gate_.reset();
}

std::optional<int> TargetCommand::status() {
  int status = 0;
  if (!status_ && waitpid(pid_, &status, WNOHANG) == pid_) status_ = status;
  return status_;
}

std::vector<std::string> ShellCommands::tend() {
  std::erase_if(running_, [](pid_t pid) { return waitpid(pid, nullptr, WNOHANG) != 0; });
  std::vector<std::string> failures;
  for (const std::string& line : std::exchange(waiting_, {})) {
    std::vector<std::string> words = {"sh", "-c", line};
    pid_t pid = 0;
    if (const int error = posix_spawn(&pid, shell, nullptr, nullptr, argument_vector(words).data(), environ))
      failures.push_back(fmt::format("cannot run '{}': {}", line, std::strerror(error)));
    else
      running_.push_back(pid);
  }
  return failures;
}

}  // namespace spile::host
