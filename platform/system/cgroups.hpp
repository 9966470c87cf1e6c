// Control groups, and the containers that live in them. Failures are thrown as std::runtime_error.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace spile {

// What the user wrote after --cgroup or --container.
struct CgroupChoice {
  std::string option, name;
};

struct Cgroup {
  std::string folder;
  std::uint64_t id = 0;
  // The top of the hierarchy as it is mounted here, which in a container is not the kernel's own top.
  std::uint64_t top_id = 0;
  int depth = 0;  // below that
};

Cgroup find_cgroup(const CgroupChoice& choice);
// The first process of the container, as a runtime such as Docker or crun reports it. Gives 0 if none knows
// it.
int container_process(const std::string& name);

// The files of the processes in a cgroup and below it.
class CgroupFiles {
 public:
  explicit CgroupFiles(const Cgroup& cgroup);

  // The programs and then the libraries, by the paths that those processes know. The main program is first.
  [[nodiscard]] const std::vector<std::string>& mapped() const { return mapped_; }
  // The path by which we open what one of them knows as `path`. Empty if none has such a file.
  [[nodiscard]] std::string find(const std::string& path) const;

 private:
  std::vector<int> pids_;
  std::vector<std::string> mapped_;
};

}  // namespace spile
