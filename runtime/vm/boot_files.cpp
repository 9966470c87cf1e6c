#include "runtime/vm/boot_files.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <sstream>

#include "platform/base/compression.hpp"
#include "platform/base/embedded.hpp"
#include "platform/base/files.hpp"
#include "platform/base/process.hpp"
#include "platform/base/text.hpp"
#include "platform/system/kernel_files.hpp"
#include "runtime/vm/guest.hpp"
#include "runtime/vm/protocol.h"

extern "C" const spile::EmbeddedFile spile_guest_files[];

namespace spile::vm {
namespace {

using Strings = std::vector<std::string>;

// 6.1.0-9-generic belongs to 6.1, and 6.12.3-generic does not. A real-time kernel belongs to 6.1-rt instead.
// A series may end with its processor, as 6.1-arm64 does.
bool belongs_to(const std::string& release, std::string_view series, const Arch& usual) {
  const Arch& arch = Arch::of_release(series, usual);
  if (&arch != &arch_of(release)) return false;
  if (const std::string suffix = fmt::format("-{}", arch.debian_name); series.ends_with(suffix))
    series.remove_suffix(suffix.size());
  constexpr std::string_view real_time = "-rt";
  if (series.ends_with(real_time) != (release.find("-rt-") != std::string::npos)) return false;
  if (series.ends_with(real_time)) series.remove_suffix(real_time.size());
  return series.empty() || series == "newest" ||
         (release.starts_with(series) && std::strchr(".-+", release[series.size()]) != nullptr);
}

// Links that make a kernel from the cache look installed in the guest: each link's target, and then its path.
Strings links_to_kernel(const std::string& release) {
  Strings links;
  for (const char* prefix : {"/boot/vmlinuz-", "/boot/config-", "/lib/modules/",
                             "/usr/lib/debug/boot/vmlinux-", "/usr/lib/debug/lib/modules/"}) {
    const std::string path = prefix + release;
    if (const std::string found = kernel_file(release, path); found != path)
      links.insert(links.end(), {found, path});
  }
  return links;
}

// The files of the modules that the guest needs and its kernel lacks, each after those it depends on.
Strings needed_modules(const std::string& release) {
  std::string folder = std::filesystem::path(kernel_file(release, "/lib/modules/" + release + "/modules.dep"))
                           .remove_filename();
  std::string built_in = read_file(folder + "modules.builtin");
  std::string dependencies = "\n" + read_file(folder + "modules.dep");
  Strings files;
  for (std::string name : {"virtio_pci", "virtio_console", "virtiofs", "overlay"}) {
    if (built_in.find("/" + name + ".ko") != std::string::npos) continue;
    // A line is "MODULE: DEPENDENCY...", and its last word loads first.
    size_t colon = std::string::npos;
    for (const char* suffix : {".ko:", ".ko.xz:", ".ko.zst:", ".ko.gz:"})
      colon = std::min(colon, dependencies.find("/" + name + suffix));
    if (colon == std::string::npos)
      throw std::runtime_error(fmt::format("kernel {} cannot be a guest: it has no {}", release, name));
    size_t start = dependencies.rfind('\n', colon) + 1;
    std::istringstream line(dependencies.substr(start, dependencies.find('\n', colon) - start));
    auto position = static_cast<long>(files.size());
    for (std::string word; line >> word;) {
      std::string file = folder + word.substr(0, word.find(':'));
      if (std::find(files.begin(), files.end(), file) == files.end())
        files.insert(files.begin() + position, file);
    }
  }
  return files;
}

std::string read_module(const std::string& path) {
  const std::string bytes = read_file(path);
  return decompress(bytes).value_or(bytes);
}

// The format is that of Documentation/driver-api/early-userspace/buffer-format.rst.
void add_file(std::string& archive, std::string_view name, std::string_view contents) {
  auto append_padded = [&](std::string_view bytes) {
    archive += bytes;
    archive.append(-archive.size() % 4, '\0');
  };
  archive += "070701";
  const size_t fields[] = {0, S_IFREG | 0755, 0, 0, 1, 0, contents.size(), 0, 0, 0, 0, name.size() + 1, 0};
  for (size_t field : fields) archive += fmt::format("{:08x}", field);
  append_padded(std::string(name) + '\0');
  append_padded(contents);
}

void add_list(std::string& archive, std::string_view name, const Strings& list) {
  std::string contents;
  for (const std::string& item : list) contents.append(item.c_str(), item.size() + 1);
  add_file(archive, name, contents);
}

// Ours, with the folders that root expects on its PATH.
Strings guest_environment() {
  Strings variables;
  for (char** variable = environ; *variable != nullptr; ++variable)
    if (!std::string_view(*variable).starts_with("PATH=")) variables.emplace_back(*variable);
  variables.push_back(fmt::format("PATH={}:/usr/sbin:/sbin", environment("PATH", "/usr/bin:/bin")));
  return variables;
}

}  // namespace

const Arch& arch_of(const std::string& release) { return Arch::of_release(release, Arch::of_this_machine()); }

std::string foreign_program(const Arch& arch, const std::string& name) {
  const std::string path = program_folder().parent_path() / "lib/spile" / arch.name / name;
  if (file_exists(path)) return path;
  throw std::runtime_error(fmt::format(
      "a guest for {0} needs {1}; the packages have it, and tools/build-{0} makes it", arch.name, path));
}

std::string kernel_image(const std::string& release) {
  return kernel_file(release, "/boot/vmlinuz-" + release);
}

std::string resolve_release(const std::string& series, const Arch& arch) {
  Strings releases = kernel_releases();
  utsname running{};
  uname(&running);
  std::string exact = series.empty() ? running.release : series;
  const bool is_foreign = &arch != &Arch::of_this_machine();
  if (std::ranges::count(releases, exact) != 0 && !(series.empty() && is_foreign)) return exact;
  for (const std::string& release : releases)
    if (belongs_to(release, series, arch)) return release;
  for (const std::string& release : releases)
    if (series.empty() && &arch_of(release) == &arch) return release;
  std::string wanted = series.empty() ? "newest" : series;
  if (is_foreign && !contains(wanted, arch.debian_name)) wanted += fmt::format("-{}", arch.debian_name);
  throw std::runtime_error(
      fmt::format("there is no kernel{} in /boot or in the cache{}{}; get one with: stap-kernel {}",
                  series.empty() ? "" : " " + series, releases.empty() ? "" : ", which have ",
                  fmt::join(releases, ", "), wanted));
}

std::string make_initramfs(const std::string& release, const Strings& writable, const Strings& command) {
  std::string archive;
  if (const Arch& arch = arch_of(release); &arch == &Arch::of_this_machine()) {
    add_file(archive, "/init", spile_guest_files[0].bytes());
    add_list(archive, VM_PROGRAMS_FILE, {});
  } else {
    const std::string programs = guest_programs(release);
    if (programs.empty())
      throw std::runtime_error(fmt::format(
          "this machine's programs cannot run on {}; run stap-kernel {} programs", arch.name, release));
    add_file(archive, "/init", read_file(foreign_program(arch, "spile_guest_init")));
    add_list(archive, VM_PROGRAMS_FILE, {real_path(programs)});
  }
  Strings modules;
  for (const std::string& file : needed_modules(release)) {
    modules.push_back(file.substr(file.rfind('/')));
    add_file(archive, modules.back(), read_module(file));
  }
  add_list(archive, VM_MODULES_FILE, modules);
  add_list(archive, VM_LINKS_FILE, links_to_kernel(release));
  add_list(archive, VM_WRITABLE_FILE, writable);
  add_list(archive, VM_DIRECTORY_FILE, {std::filesystem::current_path()});
  add_list(archive, VM_COMMAND_FILE, command);
  add_list(archive, VM_ENVIRONMENT_FILE, guest_environment());
  add_file(archive, "TRAILER!!!", "");
  return archive;
}

}  // namespace spile::vm
