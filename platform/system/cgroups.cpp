#include "platform/system/cgroups.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <stdexcept>

#include "platform/base/files.hpp"
#include "platform/base/text.hpp"
#include "platform/system/processes.hpp"

namespace spile {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t container_id_length = 64;
constexpr std::size_t shortest_id_prefix = 4;

std::string mount_point() {
  const std::string mounts = read_file_or_empty("/proc/self/mounts");
  std::string found;
  for (const std::string_view line : split(mounts, "\n")) {
    const std::vector<std::string_view> fields = split(line, " ");
    if (fields.size() > 2 && fields[2] == "cgroup2" && (found.empty() || fields[1] == "/sys/fs/cgroup"))
      found = fields[1];
  }
  if (found.empty())
    throw std::runtime_error("no cgroup2 file system is mounted, and version 1 is not supported");
  return found;
}

// Groups come and go while we look, which is no error.
std::vector<fs::path> groups_from(const fs::path& top) {
  std::vector<fs::path> groups{top};
  std::error_code gone;
  for (std::size_t next = 0; next < groups.size(); ++next) {
    for (fs::directory_iterator entry(groups[next], gone); entry != fs::directory_iterator();
         entry.increment(gone))
      if (entry->is_directory(gone)) groups.push_back(entry->path());
  }
  return groups;
}

// Runtimes call the group ID or RUNTIME-ID.scope, and Kubernetes calls that of a pod podUID or
// kubepods-CLASS-podUID.slice, with underscores for the hyphens.
bool is_group_of(const fs::path& group, const std::string& name) {
  const std::string whole = group.filename(), stem = group.stem();
  if (contains(whole, "conmon")) return false;  // Podman's monitor has the container's id too.
  const std::string last = stem.substr(stem.rfind('-') + 1);
  if (last.size() == container_id_length && name.size() >= shortest_id_prefix && last.starts_with(name))
    return true;
  if (group.extension() == ".slice") return name.starts_with("pod") && replaced(last, "_", "-") == name;
  return whole == name || whole == "lxc.payload." + name || whole == "machine-" + name + ".scope";
}

std::string group_of_process(int pid) {
  const std::string text = read_file_or_empty(fmt::format("/proc/{}/cgroup", pid));
  for (const std::string_view line : split(text, "\n"))
    if (line.starts_with("0::")) return std::string(line.substr(3));
  throw std::runtime_error(fmt::format("the container's process {} is in no cgroup of version 2", pid));
}

std::string container_folder(const std::string& top, const std::string& name) {
  std::vector<std::string> found;
  for (const fs::path& group : groups_from(top))
    if (group != top && is_group_of(group, name)) found.push_back(group);
  if (found.size() == 1) return found[0];
  if (const int pid = container_process(name)) return top + group_of_process(pid);
  if (found.empty())
    throw std::runtime_error(fmt::format("no running container has the name or id '{}'", name));
  throw std::runtime_error(fmt::format("'{}' fits several containers: {}", name, fmt::join(found, ", ")));
}

std::uint64_t inode_of(const std::string& path) {
  struct stat status{};
  check(stat(path.c_str(), &status), "cannot find the cgroup " + path);
  return status.st_ino;
}

}  // namespace

Cgroup find_cgroup(const CgroupChoice& choice) {
  const std::string top = mount_point();
  std::string folder = choice.name;
  if (choice.option == "--container") {
    folder = container_folder(top, choice.name);
  } else if (!(folder + '/').starts_with(top + '/')) {
    folder = top + (folder.starts_with('/') ? "" : "/") + folder;
  }
  const std::uint64_t id = inode_of(folder);
  folder = real_path(folder);
  if (!(folder + '/').starts_with(top + '/') || !file_exists(folder + "/cgroup.procs"))
    throw std::runtime_error(fmt::format("'{}' is not a cgroup", choice.name));
  return {folder, id, inode_of(top),
          static_cast<int>(std::count(folder.begin() + std::ssize(top), folder.end(), '/'))};
}

CgroupFiles::CgroupFiles(const Cgroup& cgroup) {
  for (const fs::path& group : groups_from(cgroup.folder)) {
    const std::string members = read_file_or_empty(group / "cgroup.procs");
    for (const std::string_view pid : split(members)) pids_.push_back(std::stoi(std::string(pid)));
  }
  std::ranges::sort(pids_);
  const auto program_of = [](int pid) { return linked_path(fmt::format("/proc/{}/exe", live_thread(pid))); };
  // This leaves out the kernel's threads, and the process that only holds a pod's namespaces.
  std::erase_if(pids_, [&](int pid) { return program_of(pid).empty() || program_of(pid) == "/pause"; });
  std::set<std::string> seen;
  const auto add = [&](const std::string& path) {
    if (seen.insert(path).second) mapped_.push_back(path);
  };
  for (const int pid : pids_) add(program_of(pid));
  for (const int pid : pids_) {
    for (const MappedFile& file : mapped_files(pid))
      if (file.is_executable) add(file.path);
  }
}

// The file that a process has mapped comes before one that has replaced it since.
std::string CgroupFiles::find(const std::string& path) const {
  std::string unmapped;
  for (const int pid : pids_) {
    const std::string inside = resolve_in_root(root_of(pid), path), real = path_for_owner(inside);
    for (const MappedFile& file : mapped_files(pid))
      if (file.path == path || file.path == real) return reachable_path(pid, file.path, file.link);
    if (unmapped.empty() && is_regular_file(inside)) unmapped = lasting_path(inside);
  }
  return unmapped;
}

}  // namespace spile
