#include "runtime/host/attach/probed_file.hpp"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

#include "runtime/host/attach/running_kernel.hpp"

namespace spile::host {

Descriptor open_probed_file(const abi::UserCodeEvent& code) {
  Descriptor file(check(open(code.path.c_str(), O_RDONLY | O_CLOEXEC), "cannot open " + code.path));
  const std::unique_ptr<ElfFile> elf = ElfFile::try_read(file);
  if (!code.build_id.empty() && (!elf || elf->build_id() != code.build_id))
    throw std::runtime_error(code.path + " has changed since the script was compiled: its build id differs");
  return file;
}

bool is_semaphore_misplaced(const ElfFile& file, std::uint64_t semaphore) {
  const std::uint64_t page = semaphore & -sysconf(_SC_PAGESIZE);
  return std::ranges::any_of(file.segments(), [&](const ElfFile::Segment& segment) {
    const std::uint64_t end = segment.offset + segment.file_size;
    return segment.type == PT_LOAD && segment.is_writable && page < end && end <= semaphore;
  });
}

}  // namespace spile::host
