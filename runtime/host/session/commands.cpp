#include "runtime/host/session/commands.hpp"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <wordexp.h>

#include <array>
#include <cstdio>
#include <stdexcept>
#include "platform/base/process.hpp"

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

[[noreturn]] void exec_when_released(int gate, const std::vector<std::string>& command) {
  try {
    if (char go = 0; TEMP_FAILURE_RETRY(read(gate, &go, 1)) == 1) execute(command);
  } catch (const std::system_error& error) {
    std::fprintf(stderr, "ERROR: %s\n", error.what());
  }
  _exit(1);
}

}  // namespace

TargetCommand::TargetCommand(const std::string& line, bool writes_to_errors) {
  std::vector<std::string> words = split_command(line);
  program_ = words[0];
  std::array<int, 2> ends{};
  check(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "cannot start the command of -c");
  gate_.reset(ends[0]);
  const Descriptor inner(ends[1]);
  pid_ = check(fork(), "cannot start the command of -c");
  if (pid_ != 0) return;
  gate_.reset();
  if (writes_to_errors) dup2(STDERR_FILENO, STDOUT_FILENO);
  exec_when_released(inner.get(), words);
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
    try {
      running_.push_back(Process({.command = {shell, "-c", line},
                                  .output = writes_to_errors_ ? STDERR_FILENO : -1,
                                  .is_isolated = false})
                             .release());
    } catch (const std::runtime_error& error) {
      failures.push_back(fmt::format("cannot run '{}': {}", line, error.what()));
    }
  }
  return failures;
}

}  // namespace spile::host
