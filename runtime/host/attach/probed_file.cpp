#include "runtime/host/attach/probed_file.hpp"

#include <fcntl.h>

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

}  // namespace spile::host
