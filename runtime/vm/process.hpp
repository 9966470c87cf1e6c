// Nameless files and child processes that clean up after themselves.
#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "platform/base/descriptor.hpp"

namespace spile::vm {

// The name by which this process, or a child that inherits the descriptor, opens the file again.
std::string path_of(const Descriptor& file);

// A file with no name, so that nothing is left behind however we end.
Descriptor memory_file(std::string_view contents = {});
std::string read_file(const std::string& path);

struct Launch {
  std::vector<std::string> command;
  int output = -1;  // for stdout and stderr
  std::vector<int> inherited;
  std::function<void()> prepare;  // runs in the child; what it throws is thrown in the parent
};

// A child that the terminal's signals do not reach, and that outlives neither this object nor us.
class Process {
 public:
  explicit Process(const Launch& launch);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  // Waits for the child, and tells whether it succeeded.
  bool wait();

 private:
  pid_t pid_ = -1;
};

}  // namespace spile::vm
