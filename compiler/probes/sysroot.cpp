#include "compiler/probes/sysroot.hpp"

#include "platform/base/process.hpp"
#include "platform/system/processes.hpp"

namespace spile::probes {

std::string in_sysroot(const Options& options, const std::string& path) {
  if (options.sysroot.empty() || !path.starts_with('/')) return path;
  const std::string inside = resolve_in_root(options.sysroot, path);
  return inside.empty() ? path : inside;
}

std::string on_target(const Options& options, const std::string& path) {
  return path.starts_with(options.sysroot + '/') ? path.substr(options.sysroot.size()) : path;
}

std::string variable_on_target(const Options& options, const char* name) {
  const auto given = options.environment.find(name);
  return given != options.environment.end() ? given->second : environment(name);
}

}  // namespace spile::probes
