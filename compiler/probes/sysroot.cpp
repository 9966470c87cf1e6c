#include "compiler/probes/sysroot.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "platform/base/descriptor.hpp"
#include "platform/base/files.hpp"

namespace spile::probes {

std::string in_sysroot(const Options& options, const std::string& path) {
  if (options.sysroot.empty() || !path.starts_with('/')) return path;
  const Descriptor root(open(options.sysroot.c_str(), O_PATH | O_CLOEXEC));
  const open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
  const Descriptor file(syscall(SYS_openat2, root.get(), path.c_str(), &how, sizeof how));
  return file ? std::filesystem::read_symlink(path_of(file)).string() : path;
}

std::string on_target(const Options& options, const std::string& path) {
  return path.starts_with(options.sysroot + '/') ? path.substr(options.sysroot.size()) : path;
}

std::vector<std::string> folders_in(const Options& options, const char* variable) {
  const auto replaced = options.environment.find(variable);
  const char* value =
      replaced != options.environment.end() ? replaced->second.c_str() : std::getenv(variable);
  std::istringstream list(value ? value : "");
  std::vector<std::string> folders;
  for (std::string folder; std::getline(list, folder, ':');) folders.push_back(folder.empty() ? "." : folder);
  return folders;
}

}  // namespace spile::probes
