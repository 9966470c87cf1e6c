#include "compiler/bpf/objects.hpp"

#include <cstring>
#include <map>
#include <stdexcept>
#include <string_view>

#include "platform/base/embedded.hpp"
#include "platform/base/files.hpp"
#include "platform/base/text.hpp"
#include "platform/system/elf_file.hpp"
#include "runtime/library/routines.h"

extern "C" const spile::EmbeddedFile spile_bpf_objects[];

namespace spile::bpf {
namespace {

constexpr std::string_view code_prefix = ".text.";

// Any other global routine is a part of a handler, and takes its slot.
std::uint8_t parameters_of(std::string_view name) {
#define SPILE_COUNT(routine, count) \
  if (name == "spile_" #routine) return count;
  SPILE_ROUTINES(SPILE_COUNT)
#undef SPILE_COUNT
  return 1;
}

std::map<std::string, abi::BpfRoutine> library_routines(const std::string& machine) {
  std::map<std::string, abi::BpfRoutine> library;
  for (const EmbeddedFile* file = spile_bpf_objects; file->name != nullptr; ++file) {
    if (folder_of(file->name) != machine) continue;
    const std::string object(file->bytes());
    for (abi::BpfRoutine& routine : read_routines(object)) library[routine.name] = routine;
  }
  return library;
}

}  // namespace

abi::BpfReference reference_to(std::string_view symbol, std::size_t instruction) {
  const auto [name, offset] = cut(symbol, '.');
  if (name != "spile_arena" && name != "spile_site_word")
    return {static_cast<std::uint32_t>(instruction), std::string(symbol)};
  return {static_cast<std::uint32_t>(instruction), std::string(name),
          offset.empty() ? 0 : static_cast<std::uint32_t>(std::stoul(std::string(offset)))};
}

// Each routine has a section of its own.
std::vector<abi::BpfRoutine> read_routines(std::string bytes) {
  const ElfFile object("a BPF object", Bytes(std::move(bytes)));
  std::map<std::uint32_t, abi::BpfRoutine> by_section;
  for (const ElfFile::Header& section : object.sections()) {
    if (!section.name.starts_with(code_prefix)) continue;
    const std::string_view code = object.contents(&section);
    abi::BpfRoutine& routine = by_section[section.index];
    routine.name = section.name.substr(code_prefix.size());
    routine.code.resize(code.size() / sizeof(std::uint64_t));
    std::memcpy(routine.code.data(), code.data(), code.size());
  }
  for (const Symbol& symbol : object.symbols()) {
    if (!symbol.is_global || !by_section.contains(symbol.section)) continue;
    abi::BpfRoutine& routine = by_section[symbol.section];
    routine.global = true;
    routine.parameters = parameters_of(routine.name);
  }
  for (const ElfFile::Header& section : object.sections()) {
    if (!by_section.contains(section.info)) continue;
    for (const ElfFile::Relocation& relocation : object.relocations(section)) {
      const auto callee = by_section.find(relocation.symbol.section);
      by_section[section.info].references.push_back(
          reference_to(callee != by_section.end() ? callee->second.name : relocation.symbol.name,
                       relocation.offset / sizeof(std::uint64_t)));
    }
  }
  std::vector<abi::BpfRoutine> routines;
  routines.reserve(by_section.size());
  for (auto& [section, routine] : by_section) routines.push_back(std::move(routine));
  return routines;
}

std::vector<abi::BpfRoutine> with_library(std::vector<abi::BpfRoutine> routines, const std::string& machine) {
  std::map<std::string, abi::BpfRoutine> library = library_routines(machine);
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
