// What /proc tells of other processes and their namespaces.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace spile {

// A line of /proc/PID/maps that has a file.
struct MappedFile {
  std::uint64_t start = 0, end = 0, offset = 0;
  bool is_executable = false;
  std::string path;  // as the process knows it; the file may have been deleted since
  std::string link;  // opens the very file, but only with CAP_SYS_ADMIN
};
std::vector<MappedFile> mapped_files(std::int64_t pid);
std::string mapping_link(std::int64_t pid, std::uint64_t start, std::uint64_t end);
// The path that a link under /proc shows, without the mark of a deleted file. Empty if it cannot be read.
std::string linked_path(const std::string& link);

std::vector<int> all_processes();
// The folder through which a process's own files are reached, whatever its mount namespace.
std::string root_of(std::int64_t pid);
std::vector<std::string> roots_of_other_mount_namespaces();
// The real path of a file under `root`, with absolute links followed as if that were "/". The result starts
// with `root`. Empty if there is no such file.
std::string resolve_in_root(const std::string& root, const std::string& path);

}  // namespace spile
