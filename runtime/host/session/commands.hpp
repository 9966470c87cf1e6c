// The processes that staprun starts. With `writes_to_errors`, their standard output is our standard error.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "platform/base/descriptor.hpp"

namespace spile::host {

// The command of -c. Its process exists from the start, so that its id is known, but waits to exec.
// If staprun ends without releasing it, the command never runs.
class TargetCommand {
 public:
  // The line is split and expanded as a shell would. It goes to a real shell only if it needs one, so that
  // the target is normally the program itself.
  TargetCommand(const std::string& line, bool writes_to_errors);

  [[nodiscard]] pid_t pid() const { return pid_; }
  void release();
  [[nodiscard]] const std::string& program() const { return program_; }
  // Its wait(2) status, once it has ended. Never blocks.
  std::optional<int> status();

 private:
  pid_t pid_ = 0;
  std::string program_;  // as the command names it
  Descriptor gate_;
  std::optional<int> status_;
};

// The commands of system(), which run in the background.
class ShellCommands {
 public:
  explicit ShellCommands(bool writes_to_errors) : writes_to_errors_(writes_to_errors) {}

  void add(std::string line) { waiting_.push_back(std::move(line)); }
  // Starts those that were added and reaps those that have ended. Gives a message for each failure to start.
  std::vector<std::string> tend();
  [[nodiscard]] bool any_running() const { return !running_.empty(); }

 private:
  bool writes_to_errors_;
  std::vector<std::string> waiting_;
  std::vector<pid_t> running_;
};

}  // namespace spile::host
