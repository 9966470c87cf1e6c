// What /proc tells of other processes and their namespaces.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace spile {

// The process's id, or if its first thread has ended, that of another thread. Only a live thread shows the
// process's files in /proc, and takes a perf event.
std::int64_t live_thread(std::int64_t pid);

// Whether it has been sent SIGKILL. Its files stay open until its last thread has gone.
bool is_being_killed(std::int64_t pid);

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

// For a path under /proc/PID, the root of that process. Otherwise empty.
std::string root_behind(const std::string& path);
// A file's real path, unless that leads to another file here, as it may for a path through /proc/PID.
std::string lasting_path(const std::string& path);
// The plainest path by which we open the file that a process knows as `path`, and that `link` leads to.
std::string reachable_path(std::int64_t pid, const std::string& path, const std::string& link);
// What a process calls the file that such a path leads to.
std::string path_for_owner(const std::string& path);

bool is_in_first_pid_namespace();
// Lets this process open as many files as its hard limit allows.
void raise_limit_on_open_files();

}  // namespace spile
