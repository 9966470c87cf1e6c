#include "platform/system/debug_files.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <cstring>

#include "platform/base/process.hpp"
#include "platform/base/text.hpp"
#include "platform/system/debuginfod.hpp"

namespace spile {

std::vector<std::string> DebugFileSearch::roots() const {
  std::vector<std::string> roots;
  if (const char* path = std::getenv("SYSTEMTAP_DEBUGINFO_PATH")) {
    for (std::string_view root : split(path, ":")) {
      if (root.starts_with('+') || root.starts_with('-')) root.remove_prefix(1);
      if (!root.empty()) roots.emplace_back(root);
    }
  }
  roots.push_back(sysroot_ + "/usr/lib/debug");
  return roots;
}

std::unique_ptr<ElfFile> DebugFileSearch::at(const std::string& path, const std::string& build_id) {
  const bool is_for_names = purpose_ == Purpose::naming;
  std::unique_ptr<ElfFile> file =
      is_for_names ? ElfFile::try_read(open_regular_file(path), path) : ElfFile::try_open(path);
  std::string verdict;
  if (!file) {
    if (file_exists(path)) verdict = " (unreadable)";
  } else if (!build_id.empty() && file->build_id() != build_id) {
    verdict = " (wrong build id)";
  } else if (is_for_names || file->has_dwarf() ||
             file->find(".debug_str") != nullptr) {  // dwz may share only strings
    return file;
  } else {
    verdict = " (no DWARF)";
  }
  if (std::count(tried_.begin(), tried_.end(), path + verdict) == 0) tried_.push_back(path + verdict);
  return nullptr;
}

std::unique_ptr<ElfFile> DebugFileSearch::by_build_id(const std::string& build_id) {
  if (build_id.size() <= 2) return nullptr;
  for (const std::string& root : roots()) {
    if (!root.starts_with('/')) continue;
    const std::string path =
        fmt::format("{}/.build-id/{}/{}.debug", root, build_id.substr(0, 2), build_id.substr(2));
    if (std::unique_ptr<ElfFile> file = at(path, build_id)) return file;
  }
  return nullptr;
}

std::unique_ptr<ElfFile> DebugFileSearch::from_server(const std::string& build_id) {
  if (build_id.empty()) return nullptr;
  if (purpose_ == Purpose::naming)
    return at(fmt::format("{}/.cache/debuginfod_client/{}/debuginfo", environment("HOME"), build_id),
              build_id);
  if (split(environment("DEBUGINFOD_URLS")).empty()) return nullptr;
  const std::string path = download_debug_file(build_id);
  if (!path.empty()) return at(path, build_id);
  tried_.emplace_back("the servers in DEBUGINFOD_URLS");
  return nullptr;
}

std::unique_ptr<ElfFile> DebugFileSearch::for_file(const ElfFile& file) {
  const std::string build_id = file.build_id();
  if (std::unique_ptr<ElfFile> found = by_build_id(build_id)) return found;

  // The link is a file name, then a CRC that stands in for a missing build id.
  const std::string_view link = file.contents(".gnu_debuglink");
  std::uint32_t checksum = 0;
  const bool has_link = link.size() > sizeof checksum;
  if (has_link) std::memcpy(&checksum, link.data() + link.size() - sizeof checksum, sizeof checksum);
  const std::string name =
      has_link ? std::string(link.substr(0, link.find('\0'))) : file_name_of(file.path()) + ".debug";
  const std::string folder = folder_of(file.path());
  std::vector<std::string> folders = {folder, folder + "/.debug"};
  for (const std::string& root : roots()) {
    const std::string inside = folder.substr(folder.starts_with(sysroot_) ? sysroot_.size() : 0);
    folders.push_back(root.starts_with('/') ? root + inside : folder + "/" + root);
    if (root.starts_with('/')) folders.push_back(root);
  }
  for (const std::string& candidate : folders) {
    if (candidate + "/" + name == file.path()) continue;
    std::unique_ptr<ElfFile> found = at(candidate + "/" + name, build_id);
    if (!found) continue;
    if (!build_id.empty() || !has_link) return found;
    const std::string_view image = found->image();
    if (crc32_z(0, reinterpret_cast<const Bytef*>(image.data()), image.size()) == checksum) return found;
    tried_.push_back(found->path() + " (wrong checksum)");
  }
  return from_server(build_id);
}

std::unique_ptr<ElfFile> DebugFileSearch::supplement_of(const ElfFile& debug_file) {
  const std::string_view link = debug_file.contents(".gnu_debugaltlink");  // a path, then a build id
  const std::size_t end = link.find('\0');
  if (end == std::string_view::npos) return nullptr;
  const std::string path(link.substr(0, end));
  const std::string build_id = to_hex(link.substr(end + 1));
  std::unique_ptr<ElfFile> found =
      at(path.starts_with('/') ? sysroot_ + path : folder_of(real_path(debug_file.path())) + "/" + path,
         build_id);
  if (!found) found = by_build_id(build_id);
  return found ? std::move(found) : from_server(build_id);
}

std::string DebugFileSearch::report() const {
  std::string text;
  for (const std::string& path : tried_) text += (text.empty() ? "tried " : ", ") + path;
  return text;
}

std::vector<std::string> vmlinux_paths(const std::string& release) {
  return {"/usr/lib/debug/boot/vmlinux-" + release,
          "/usr/lib/debug/lib/modules/" + release + "/vmlinux",
          "/boot/vmlinux-" + release,
          "/usr/lib/debug/boot/vmlinux-" + release + ".debug",
          "/lib/modules/" + release + "/vmlinux",
          "/lib/modules/" + release + "/build/vmlinux"};
}

}  // namespace spile
