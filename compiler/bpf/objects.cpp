#include "compiler/bpf/objects.hpp"

#include <gelf.h>

#include <cstring>
#include <map>
#include <memory>
#include <stdexcept>
#include <string_view>

#include "platform/base/embedded.hpp"
#include "runtime/library/routines.h"

extern "C" const spile::EmbeddedFile spile_bpf_objects[];

namespace spile::bpf {
namespace {

constexpr std::string_view code_prefix = ".text.";
constexpr std::string_view arena_prefix = "spile_arena.";

// Any other global routine is a part of a handler, and takes its slot.
std::uint8_t parameters_of(std::string_view name) {
#define SPILE_COUNT(routine, count) \
  if (name == "spile_" #routine) return count;
  SPILE_ROUTINES(SPILE_COUNT)
#undef SPILE_COUNT
  return 1;
}

class ObjectReader {
 public:
  explicit ObjectReader(std::string& bytes) {
    elf_version(EV_CURRENT);
    elf_.reset(elf_memory(bytes.data(), bytes.size()));
    if (!elf_ || elf_getshdrstrndx(elf_.get(), &section_names_) != 0) {
      throw std::runtime_error(std::string("cannot read a BPF object: ") + elf_errmsg(-1));
    }
  }

  std::vector<abi::BpfRoutine> read() {
    for_each_section(SHT_PROGBITS, [&](Elf_Scn* section, const GElf_Shdr& header, const Elf_Data& data) {
      const std::string_view name = elf_strptr(elf_.get(), section_names_, header.sh_name);
      if (!name.starts_with(code_prefix)) return;
      abi::BpfRoutine& routine = routines_[elf_ndxscn(section)];
      routine.name = name.substr(code_prefix.size());
      routine.code.resize(data.d_size / sizeof(std::uint64_t));
      std::memcpy(routine.code.data(), data.d_buf, data.d_size);
    });
    for_each_section(SHT_SYMTAB, [&](Elf_Scn*, const GElf_Shdr& header, Elf_Data& data) {
      GElf_Sym symbol;
      for (int index = 0; gelf_getsym(&data, index, &symbol) != nullptr; ++index) add_symbol(header, symbol);
    });
    for_each_section(SHT_REL, [&](Elf_Scn*, const GElf_Shdr& header, Elf_Data& data) {
      const auto routine = routines_.find(header.sh_info);
      GElf_Rel relocation;
      for (int index = 0; routine != routines_.end() && gelf_getrel(&data, index, &relocation); ++index) {
        routine->second.references.push_back(reference_of(relocation));
      }
    });
    std::vector<abi::BpfRoutine> routines;
    routines.reserve(routines_.size());
    for (auto& [section, routine] : routines_) routines.push_back(std::move(routine));
    return routines;
  }

 private:
  template <typename Visit>
  void for_each_section(GElf_Word type, Visit visit) {
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_.get(), section)) != nullptr;) {
      GElf_Shdr header;
      Elf_Data* data =
          gelf_getshdr(section, &header) && header.sh_type == type ? elf_getdata(section, nullptr) : nullptr;
      if (data != nullptr) visit(section, header, *data);
    }
  }

  void add_symbol(const GElf_Shdr& table, const GElf_Sym& symbol) {
    const auto routine = routines_.find(symbol.st_shndx);
    if (routine == routines_.end()) {
      symbols_.emplace_back(elf_strptr(elf_.get(), table.sh_link, symbol.st_name));
      return;
    }
    symbols_.push_back(routine->second.name);
    if (GELF_ST_BIND(symbol.st_info) == STB_GLOBAL) {
      routine->second.global = true;
      routine->second.parameters = parameters_of(routine->second.name);
    }
  }

  [[nodiscard]] abi::BpfReference reference_of(const GElf_Rel& relocation) const {
    abi::BpfReference reference{static_cast<std::uint32_t>(relocation.r_offset / sizeof(std::uint64_t)),
                                symbols_.at(GELF_R_SYM(relocation.r_info))};
    if (reference.symbol.starts_with(arena_prefix)) {
      reference.offset = std::stoul(reference.symbol.substr(arena_prefix.size()));
      reference.symbol.resize(arena_prefix.size() - 1);
    }
    return reference;
  }

  std::unique_ptr<Elf, decltype(&elf_end)> elf_{nullptr, elf_end};
  std::size_t section_names_ = 0;
  std::map<std::size_t, abi::BpfRoutine> routines_;  // by section
  std::vector<std::string> symbols_;
};

std::map<std::string, abi::BpfRoutine> library_routines() {
  std::map<std::string, abi::BpfRoutine> library;
  for (const EmbeddedFile* file = spile_bpf_objects; file->name != nullptr; ++file) {
    std::string object(file->bytes());
    for (abi::BpfRoutine& routine : ObjectReader(object).read()) library[routine.name] = routine;
  }
  return library;
}

}  // namespace

std::vector<abi::BpfRoutine> gather_routines(std::vector<std::string> script_objects) {
  std::vector<abi::BpfRoutine> routines;
  for (std::string& object : script_objects)
    for (abi::BpfRoutine& routine : ObjectReader(object).read()) routines.push_back(std::move(routine));
  std::map<std::string, abi::BpfRoutine> library = library_routines();
  const auto take = [&](const std::string& name) {
    if (auto entry = library.extract(name)) routines.push_back(std::move(entry.mapped()));
  };
  take(abi::BpfImage::service);
  for (std::size_t index = 0; index < routines.size(); ++index) {
    const std::vector<abi::BpfReference> references = routines[index].references;
    for (const abi::BpfReference& reference : references) take(reference.symbol);
  }
  return routines;
}

}  // namespace spile::bpf
