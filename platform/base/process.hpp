// The environment, and other programs.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "platform/base/descriptor.hpp"

namespace spile {

// An empty variable counts as unset.
std::string environment(const char* name, const std::string& usual = "");
// Where the running program really lies, whatever link it was started by.
std::filesystem::path program_folder();
// The program that the shell would run for this name, among the files under `root`. Empty if there is none.
std::string find_on_path(const std::string& name, const std::string& root = "",
                         const std::string& folders = environment("PATH"));

// Pointers into `words` and then a null one, as exec(3) and getopt(3) take them.
std::vector<char*> argument_vector(const std::vector<std::string>& words);
// Replaces this process by the command, or throws std::system_error.
[[noreturn]] void execute(const std::vector<std::string>& command);

struct Launch {
  std::vector<std::string> command;
  int input = -1, output = -1, errors = output;  // -1 leaves the stream as it is
  std::vector<int> inherited;
  // An isolated child reads nothing, gets no signals from the terminal, and dies with this process.
  bool is_isolated = true;
  std::function<void()> prepare;  // runs in the child; what it throws is thrown in the parent
};

// A child process, which is killed if it is still running when this object goes.
class Process {
 public:
  explicit Process(const Launch& launch);  // throws std::runtime_error if it cannot be started
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  [[nodiscard]] pid_t pid() const { return pid_; }
  // These give the status of wait(2). The second does not wait, and gives nothing while the child runs.
  int wait();
  std::optional<int> status();
  // Lets the child run on. The caller must wait for it.
  pid_t release() { return std::exchange(pid_, -1); }

 private:
  pid_t pid_ = -1;
  std::optional<int> status_;
};

struct CommandResult {
  bool succeeded = false;
  std::string output;  // of both streams
};
CommandResult run_command(const std::vector<std::string>& command);

}  // namespace spile
