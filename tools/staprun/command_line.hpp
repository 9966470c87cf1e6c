// The command line of staprun.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "runtime/host/session/session.hpp"

namespace spile::staprun {

enum class Task : std::uint8_t { run, hold, daemon, boot, attach, remove, serve, await, show_kernel };

struct CommandLine {
  Task task = Task::run;
  std::string bundle_path;
  std::string name;  // of --name
  std::optional<CgroupChoice> cgroup;
  bool merges = false;
  host::SessionOptions session;
  std::vector<std::pair<std::string, std::string>> tapset_values;  // for globals that the script may lack
};

// `words` leaves out the program's name. Exits after -h and -V. Throws std::runtime_error.
CommandLine parse_command_line(std::vector<std::string> words);

}  // namespace spile::staprun
