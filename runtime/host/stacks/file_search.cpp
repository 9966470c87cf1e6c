#include "runtime/host/stacks/file_search.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <cstdlib>
#include <filesystem>
#include <set>
#include <sstream>

#include "platform/base/files.hpp"
#include "platform/base/process.hpp"
#include "runtime/host/attach/running_kernel.hpp"

namespace spile::host {
namespace {

namespace fs = std::filesystem;

constexpr const char* library_folders =
    "/usr/local/lib:/usr/lib/x86_64-linux-gnu:/lib/x86_64-linux-gnu:/usr/lib64:/lib64:/usr/lib:/lib";

std::string without_deleted(std::string path) {
  constexpr std::string_view mark = " (deleted)";
  if (path.ends_with(mark)) path.resize(path.size() - mark.size());
  return path;
}

std::string link_for(std::uint64_t pid, const spile_mapping& mapping) {
  return fmt::format("/proc/{}/map_files/{:x}-{:x}", pid, mapping.start, mapping.end);
}

// One for each mount namespace but staprun's.
std::vector<std::string> other_roots() {
  std::error_code ignored;
  std::set<fs::path> seen{fs::path(), fs::read_symlink("/proc/self/ns/mnt", ignored)};
  std::vector<std::string> roots;
  for (fs::directory_iterator process("/proc", ignored); process != fs::directory_iterator();
       process.increment(ignored)) {
    if (seen.insert(fs::read_symlink(process->path() / "ns/mnt", ignored)).second)
      roots.push_back(process->path() / "root");
  }
  return roots;
}

std::string find_in(const std::string& folders, const std::string& name, const std::string& origin) {
  std::error_code ignored;
  if (name.find('/') != std::string::npos) return fs::canonical(name, ignored);
  std::istringstream list(folders);
  for (std::string folder; std::getline(list, folder, ':');) {
    for (const std::string_view variable : {"$ORIGIN", "${ORIGIN}"}) {
      if (folder.starts_with(variable)) folder.replace(0, variable.size(), origin);
    }
    if (!folder.empty() && fs::is_regular_file(fs::path(folder) / name, ignored))
      return fs::canonical(fs::path(folder) / name, ignored);
  }
  return "";
}

// Every guess is checked against the identity that the handler saw.
class Search {
 public:
  Search(KernelView& kernel, const spile_mapping_notice& notice) : kernel_(kernel), notice_(notice) {}

  std::unique_ptr<ProgramFile> run() {
    for (const std::uint64_t pid : {notice_.pid, notice_.own_pid}) {
      std::error_code ignored;
      const std::string link = link_for(pid, notice_.mapping);
      if (try_file(link, without_deleted(fs::read_symlink(link, ignored)), fmt::format("/proc/{}/root", pid)))
        return std::move(found_);
    }
    // The process has ended. A file of an overlay has two paths, and the second is the one that it was opened
    // by.
    for (const auto& [mount, entry] : notice_.paths) {
      if (std::string path = kernel_.path_of(mount, entry); !path.empty())
        paths_.insert(paths_.begin(), path);
    }
    if (try_root("")) return std::move(found_);
    for (const std::string& root : other_roots()) {
      if (try_root(root)) return std::move(found_);
    }
    return std::make_unique<ProgramFile>(paths_.empty() ? "unknown" : paths_[0], Descriptor(), "");
  }

 private:
  bool try_file(const std::string& link, const std::string& path, const std::string& root) {
    Descriptor file = open_regular_file(link);
    if (!file || kernel_.identity_of(file.get()) != notice_.mapping.identity) return false;
    found_ = std::make_unique<ProgramFile>(path, std::move(file), root);
    return true;
  }

  // After chroot(2), only a tail of the path leads to the file.
  bool try_root(const std::string& root) {
    for (const std::string& path : paths_) {
      for (std::size_t start = 0; start != std::string::npos; start = path.find('/', start + 1)) {
        if (try_file(root + path.substr(start), path.substr(start), root)) return true;
      }
    }
    return false;
  }

  KernelView& kernel_;
  const spile_mapping_notice& notice_;
  std::vector<std::string> paths_;
  std::unique_ptr<ProgramFile> found_;
};

}  // namespace

std::unique_ptr<ProgramFile> open_noticed_file(KernelView& kernel, const spile_mapping_notice& notice) {
  return notice.mapping.identity == SPILE_VDSO_IDENTITY ? ProgramFile::of_vdso()
                                                        : Search(kernel, notice).run();
}

Descriptor open_perf_map(std::uint64_t pid, std::uint64_t own_pid) {
  const std::string name = fmt::format("/tmp/perf-{}.map", own_pid);
  for (const std::string& path : {fmt::format("/proc/{}/root{}", pid, name), name}) {
    // Anyone can write to /tmp, and must not have root read another file for them.
    struct stat status{};
    if (lstat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode))
      return Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW));
  }
  return {};
}

std::string find_program(const std::string& name) { return find_in(environment("PATH"), name, ""); }

std::string find_library(const std::string& name, const ProgramFile& user, const std::string& search_path) {
  return find_in(fmt::format("{}:{}:{}", environment("LD_LIBRARY_PATH"), search_path, library_folders), name,
                 fs::path(user.path()).parent_path());
}

std::vector<ListedMapping> list_mappings(int pid) {
  std::vector<ListedMapping> all;
  std::istringstream lines(read_file_or_empty(fmt::format("/proc/{}/maps", pid)));
  for (std::string line; std::getline(lines, line);) {
    const std::size_t slash = line.find('/');
    if (slash == std::string::npos) continue;
    spile_mapping mapping{};
    std::string permissions;
    std::uint64_t offset = 0;
    char dash = 0;
    std::istringstream(line) >> std::hex >> mapping.start >> dash >> mapping.end >> permissions >> offset;
    mapping.base = mapping.start - offset;
    mapping.executable = permissions.find('x') != std::string::npos;
    all.push_back({mapping, without_deleted(line.substr(slash)), link_for(pid, mapping)});
  }
  return all;
}

}  // namespace spile::host
