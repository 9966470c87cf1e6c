#include "compiler/debuginfo/boot_image.hpp"

#include <linux/btf.h>

#include <cstring>

#include "platform/base/compression.hpp"
#include "platform/system/elf_file.hpp"

namespace spile::debuginfo {
namespace {

using namespace std::string_view_literals;

// The linker puts the BTF just after the notes. Its header is long enough to be told from other bytes.
VmlinuxFacts search_memory(std::string_view memory) {
  constexpr auto btf_start = "\237\353\1\0\x18\0\0\0\0\0\0\0"sv,
                 note_start = "\4\0\0\0\x14\0\0\0\3\0\0\0GNU\0"sv;
  constexpr std::size_t note_size = note_start.size() + 20;
  const std::size_t at = memory.find(btf_start);
  btf_header header{};
  if (at == std::string_view::npos || memory.size() - at < sizeof header) return {};
  std::memcpy(&header, &memory[at], sizeof header);
  const std::size_t note = memory.rfind(note_start, at);
  return {note == std::string_view::npos ? "" : build_id_in(memory.substr(note, note_size)),
          std::string(memory.substr(at, sizeof header + header.str_off + header.str_len))};
}

}  // namespace

VmlinuxFacts read_vmlinux(const std::string& path, std::string_view bytes) {
  const std::optional<std::string> unpacked = decompress(bytes);
  if (unpacked) bytes = *unpacked;
  if (!bytes.starts_with("\177ELF")) {
    if (VmlinuxFacts found = search_memory(bytes); !found.btf.empty()) return found;
  }
  const ElfFile vmlinux(path, Bytes::borrow(bytes));
  return {vmlinux.build_id(), std::string(vmlinux.contents(".BTF"))};
}

}  // namespace spile::debuginfo
