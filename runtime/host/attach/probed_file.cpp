#include "runtime/host/attach/probed_file.hpp"

#include <fcntl.h>
#include <gelf.h>

#include <memory>

#include "runtime/host/attach/running_kernel.hpp"

namespace spile::host {
namespace {

std::string build_id_of(const Descriptor& file) {
  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, int (*)(Elf*)> elf(elf_begin(file.get(), ELF_C_READ_MMAP, nullptr), elf_end);
  GElf_Phdr segment;
  for (int i = 0; elf && gelf_getphdr(elf.get(), i, &segment); ++i) {
    if (segment.p_type != PT_NOTE) continue;
    const Elf_Data* notes = elf_getdata_rawchunk(elf.get(), static_cast<std::int64_t>(segment.p_offset),
                                                 segment.p_filesz, ELF_T_BYTE);
    std::string id = notes ? build_id_in_notes({static_cast<const char*>(notes->d_buf), notes->d_size}) : "";
    if (!id.empty()) return id;
  }
  return "";
}

}  // namespace

Descriptor open_probed_file(const abi::UserCodeEvent& code) {
  Descriptor file(check(open(code.path.c_str(), O_RDONLY | O_CLOEXEC), "cannot open " + code.path));
  if (!code.build_id.empty() && build_id_of(file) != code.build_id)
    throw std::runtime_error(code.path + " has changed since the script was compiled: its build id differs");
  return file;
}

}  // namespace spile::host
