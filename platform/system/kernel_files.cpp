#include "platform/system/kernel_files.hpp"

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "platform/base/files.hpp"
#include "platform/base/process.hpp"

namespace spile {
namespace {

namespace fs = std::filesystem;

// It holds a folder for each release, laid out as the root of a machine. tools/stap-kernel makes the same
// choice.
fs::path kernel_cache() {
  for (const auto& [variable, below] : {std::pair{"SPILE_KERNELS", ""},
                                        {"XDG_CACHE_HOME", "/spile/kernels"},
                                        {"HOME", "/.cache/spile/kernels"}}) {
    if (const std::string value = environment(variable); !value.empty()) return fs::absolute(value + below);
  }
  return "/nonexistent";
}

}  // namespace

std::vector<std::string> kernel_releases() {
  constexpr std::string_view image_prefix = "vmlinuz-";
  std::vector<std::string> releases;
  std::error_code no_such_folder;
  for (const auto& entry : fs::directory_iterator("/boot", no_such_folder)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(image_prefix)) releases.push_back(name.substr(image_prefix.size()));
  }
  for (const auto& entry : fs::directory_iterator(kernel_cache(), no_such_folder))
    if (file_exists(entry.path() / ".parts/image")) releases.push_back(entry.path().filename());
  std::ranges::sort(releases, [](const std::string& left, const std::string& right) {
    return strverscmp(left.c_str(), right.c_str()) > 0;
  });
  releases.erase(std::unique(releases.begin(), releases.end()), releases.end());
  return releases;
}

std::string guest_programs(const std::string& release) {
  return file_exists(kernel_cache() / release / ".parts/programs") ? kernel_cache() / release / "programs"
                                                                   : "";
}

std::string kernel_file(const std::string& release, const std::string& path) {
  if (file_exists(path)) return path;
  const std::string cached = (kernel_cache() / release).string() + path;
  return file_exists(cached) ? cached : path;
}

}  // namespace spile
