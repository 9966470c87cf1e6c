#include "platform/system/processes.hpp"

#include <fmt/core.h>
#include <linux/openat2.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <csignal>
#include <filesystem>
#include <set>

#include "platform/base/files.hpp"
#include "platform/base/text.hpp"

namespace spile {
namespace {

namespace fs = std::filesystem;

std::string without_deleted_mark(std::string_view path) {
  constexpr std::string_view mark = " (deleted)";
  return std::string(path.substr(0, path.size() - (path.ends_with(mark) ? mark.size() : 0)));
}

bool is_same_file(const std::string& one, const std::string& other) {
  std::error_code missing;
  return fs::equivalent(one, other, missing);
}

}  // namespace

std::int64_t live_thread(std::int64_t pid) {
  std::error_code gone;
  if (fs::exists(fmt::format("/proc/{}/exe", pid), gone)) return pid;
  for (const auto& thread : fs::directory_iterator(fmt::format("/proc/{}/task", pid), gone))
    if (fs::exists(thread.path() / "exe", gone)) return std::stoll(thread.path().filename());
  return pid;
}

bool is_being_killed(std::int64_t pid) {
  const std::string status = read_file_or_empty(fmt::format("/proc/{}/status", pid));
  const std::string_view heading = "\nShdPnd:";
  const std::size_t line = status.find(heading);
  return line != std::string::npos &&
         (std::strtoull(&status[line + heading.size()], nullptr, 16) >> (SIGKILL - 1) & 1) != 0;
}

// A line is "START-END PERMISSIONS OFFSET DEVICE INODE PATH", and the path may hold spaces.
std::vector<MappedFile> mapped_files(std::int64_t pid) {
  pid = live_thread(pid);
  std::vector<MappedFile> all;
  const std::string text = read_file_or_empty(fmt::format("/proc/{}/maps", pid));
  for (const std::string_view line : split(text, "\n")) {
    const std::size_t slash = line.find('/');
    if (slash == std::string_view::npos) continue;
    const std::vector<std::string_view> columns = split(line, " ");
    const std::uint64_t start = from_hex(line), end = from_hex(cut(line, '-').second);
    all.push_back({start, end, from_hex(columns.at(2)), contains(columns.at(1), "x"),
                   without_deleted_mark(line.substr(slash)), mapping_link(pid, start, end)});
  }
  return all;
}

std::string mapping_link(std::int64_t pid, std::uint64_t start, std::uint64_t end) {
  return fmt::format("/proc/{}/map_files/{:x}-{:x}", pid, start, end);
}

std::string linked_path(const std::string& link) {
  std::error_code unreadable;
  return without_deleted_mark(fs::read_symlink(link, unreadable).native());
}

std::vector<int> all_processes() {
  std::vector<int> pids;
  std::error_code unmounted;
  for (const auto& entry : fs::directory_iterator("/proc", unmounted))
    if (const auto pid = static_cast<int>(std::strtol(entry.path().filename().c_str(), nullptr, 10)))
      pids.push_back(pid);
  return pids;
}

std::string root_of(std::int64_t pid) { return fmt::format("/proc/{}/root", live_thread(pid)); }

std::vector<std::string> roots_of_other_mount_namespaces() {
  std::set<std::string> seen{"", linked_path("/proc/self/ns/mnt")};
  std::vector<std::string> roots;
  for (const int pid : all_processes()) {
    if (seen.insert(linked_path(fmt::format("/proc/{}/ns/mnt", pid))).second) roots.push_back(root_of(pid));
  }
  return roots;
}

std::string resolve_in_root(const std::string& root, const std::string& path) {
  if (root.empty()) return file_exists(path) ? real_path(path) : "";
  const Descriptor top(open(root.c_str(), O_PATH | O_CLOEXEC));
  const open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
  const Descriptor file(static_cast<int>(syscall(SYS_openat2, top.get(), path.c_str(), &how, sizeof how)));
  if (!file) return "";
  // The kernel shows both paths from the top of their own mount namespace, which need not be ours.
  const std::string above = linked_path(path_of(top));
  return root + linked_path(path_of(file)).substr(above == "/" ? 0 : above.size());
}

std::string root_behind(const std::string& path) {
  const std::vector<std::string_view> parts = split(path, "/");
  const bool is_behind = path.starts_with("/proc/") && parts.size() > 2 &&
                         parts[1].find_first_not_of("0123456789") == std::string_view::npos;
  return is_behind ? fmt::format("/proc/{}/root", parts[1]) : "";
}

std::string lasting_path(const std::string& path) {
  const std::string root = root_behind(path);
  std::string inside =
      !root.empty() && path.starts_with(root + '/') ? resolve_in_root(root, path.substr(root.size())) : path;
  if (inside.empty()) return path;
  std::string real = real_path(inside);
  return is_same_file(real, inside) ? real : inside;
}

std::string reachable_path(std::int64_t pid, const std::string& path, const std::string& link) {
  const std::string inside = root_of(pid) + path;
  return lasting_path(!file_exists(link) || is_same_file(inside, link) ? inside : link);
}

std::string path_for_owner(const std::string& path) {
  const std::string root = root_behind(path);
  if (root.empty()) return path;
  return path.starts_with(root + '/') ? path.substr(root.size()) : linked_path(path);
}

bool is_in_first_pid_namespace() {
  constexpr ino_t first_namespace = 0xeffffffc;  // PROC_PID_INIT_INO
  struct stat status{};
  return stat("/proc/self/ns/pid", &status) == 0 && status.st_ino == first_namespace;
}

void raise_limit_on_open_files() {
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

}  // namespace spile
