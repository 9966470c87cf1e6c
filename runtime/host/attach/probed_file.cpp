#include "runtime/host/attach/probed_file.hpp"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <memory>
#include <optional>

#include "runtime/host/attach/running_kernel.hpp"

namespace spile::host {

Descriptor open_probed_file(const abi::UserCodeEvent& code) {
  Descriptor file(check(open(code.path.c_str(), O_RDONLY | O_CLOEXEC), "cannot open " + code.path));
  const std::unique_ptr<ElfFile> elf = ElfFile::try_read(file);
  if (!code.build_id.empty() && (!elf || elf->build_id() != code.build_id))
    throw std::runtime_error(code.path + " has changed since the script was compiled: its build id differs");
  return file;
}

void use_files_of_cgroup(const Cgroup& cgroup, abi::Bundle& bundle) {
  std::optional<CgroupFiles> files;
  std::map<std::string, std::string> copies;
  for (abi::Site& site : bundle.sites) {
    auto* code = std::get_if<abi::UserCodeEvent>(&site.event);
    if (code == nullptr || code->pid > 0 || code->path.starts_with("/proc/")) continue;
    if (!files) files.emplace(cgroup);
    if (!copies.contains(code->path)) copies[code->path] = files->find(code->path);
    if (const std::string& copy = copies[code->path]; !copy.empty()) code->path = copy;
  }
}

bool is_semaphore_misplaced(const ElfFile& file, std::uint64_t semaphore) {
  const std::uint64_t page = semaphore & -sysconf(_SC_PAGESIZE);
  return std::ranges::any_of(file.segments(), [&](const ElfFile::Segment& segment) {
    const std::uint64_t end = segment.offset + segment.file_size;
    return segment.type == PT_LOAD && segment.is_writable && page < end && end <= semaphore;
  });
}

}  // namespace spile::host
