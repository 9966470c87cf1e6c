#include "platform/system/loaded_image.hpp"

#include <elf.h>

#include <algorithm>

namespace spile {

LoadedImage::LoadedImage(const ElfFile& file) : file_(file), symbols_(file.symbols()) {}

std::uint64_t LoadedImage::symbol(std::string_view name) const {
  const auto found = std::ranges::find(symbols_, name, &Symbol::name);
  return found == symbols_.end() ? 0 : found->address;
}

std::string_view LoadedImage::bytes_at(std::uint64_t address) const {
  const ElfFile::Header* section = file_.section_at(address);
  const std::string_view bytes = file_.contents(section);
  return bytes.empty() ? bytes : bytes.substr(std::min(bytes.size(), address - section->address));
}

std::uint64_t LoadedImage::word_at(std::uint64_t address) const {
  if (const auto stored = stored_.find(address); stored != stored_.end()) return stored->second;
  std::uint64_t word = 0;
  bytes_at(address).copy(reinterpret_cast<char*>(&word), sizeof word);
  return word;
}

long LoadedImage::from_code(std::uint64_t address) const {
  for (const ElfFile::Segment& segment : file_.segments()) {
    if (segment.type == PT_LOAD && segment.is_code)
      return static_cast<long>(address - segment.address + segment.offset);
  }
  return 0;
}

void LoadedImage::relocate() {
  const ElfFile::Header* section = file_.find(".rela.dyn");
  if (section == nullptr) return;
  for (const ElfFile::Relocation& relocation : file_.relocations(*section))
    stored_[relocation.offset] = relocation.symbol.address + relocation.addend;
}

}  // namespace spile
