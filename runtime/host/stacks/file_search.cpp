#include "runtime/host/stacks/file_search.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "platform/base/files.hpp"
#include "platform/base/text.hpp"
#include "platform/system/processes.hpp"

namespace spile::host {
namespace {

// Every guess is checked against the identity that the handler saw.
class Search {
 public:
  Search(KernelView& kernel, const spile_mapping_notice& notice) : kernel_(kernel), notice_(notice) {}

  std::unique_ptr<ProgramFile> run() {
    for (const std::uint64_t pid : {notice_.pid, notice_.own_pid}) {
      const std::string link = mapping_link(pid, notice_.mapping.start, notice_.mapping.end);
      if (try_file(link, linked_path(link), root_of(pid))) return std::move(found_);
    }
    // The process has ended. A file of an overlay has two paths, and the second is the one that it was opened
    // by.
    for (const auto& [mount, entry] : notice_.paths) {
      if (std::string path = kernel_.path_of(mount, entry); !path.empty())
        paths_.insert(paths_.begin(), path);
    }
    if (try_root("")) return std::move(found_);
    for (const std::string& root : roots_of_other_mount_namespaces()) {
      if (try_root(root)) return std::move(found_);
    }
    if (try_own_mounts()) return std::move(found_);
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

  // When a mount namespace ends with its last process, its mounts come apart, and a path stops at the top of
  // its own.
  bool try_own_mounts() {
    const std::string mounts = read_file_or_empty("/proc/self/mounts");
    for (const std::string_view line : split(mounts, "\n")) {
      for (const std::string& path : paths_) {
        const std::string whole = std::string(split(line, " ").at(1)) + path;
        if (try_file(whole, whole, "")) return true;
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
  for (const std::string& path : {root_of(pid) + name, name}) {
    // Anyone can write to /tmp, and must not have root read another file for them.
    struct stat status{};
    if (lstat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode))
      return Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW));
  }
  return {};
}

}  // namespace spile::host
