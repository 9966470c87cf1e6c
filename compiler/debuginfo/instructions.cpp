// A program's machine code.
#include <dwarf.h>

#include <algorithm>

#include "compiler/debuginfo/parts.hpp"

namespace spile::debuginfo {
namespace {

std::vector<dwarf::Range> ranges_of(Binary& binary, Address entry) {
  std::vector<dwarf::Range> ranges;
  const auto add = [&](const Symbol& symbol) {
    const auto holds_it = [&](const dwarf::Range& range) { return range.holds(symbol.address); };
    if (symbol.size != 0 && std::ranges::none_of(ranges, holds_it))
      ranges.push_back({symbol.address, symbol.address + symbol.size});
  };
  const std::optional<Function> function = binary.function_at(entry);
  if (function && function->die != 0) {
    dwarf::Die die = binary.parts().debug()->entry_of(*function);
    for (const dwarf::Die& outer :
         function->is_inlined ? binary.parts().debug()->file.ancestors(die) : std::vector<dwarf::Die>()) {
      if (die.tag() != DW_TAG_subprogram) die = outer;
    }
    if (die.entry() == entry) return die.ranges();
  }
  for (const Symbol& symbol : binary.parts().symbols().starting_at(entry)) {
    add(symbol);
    // Static functions may share a name, and then nothing tells whose cold part is whose.
    const std::vector<Symbol> cold = binary.find_symbols(std::string(symbol.name) + ".cold");
    if (cold.size() == 1 && binary.find_symbols(symbol.name).size() == 1) add(cold[0]);
  }
  return ranges;
}

using Frame = std::unique_ptr<Dwarf_Frame, decltype(&std::free)>;

// How to unwind from this address, or null if that is not recorded.
Frame frame_at(Binary::Parts& parts, Address address) {
  const ElfFile& file = *parts.files->file();
  if (!parts.call_frames && file.find(".eh_frame") != nullptr)
    parts.call_frames.reset(dwarf_getcfi_elf(file.handle()), dwarf_cfi_end);
  Dwarf_Frame* raw = nullptr;
  return {dwarf_cfi_addrframe(parts.call_frames.get(), address, &raw) == 0 ? raw : nullptr, std::free};
}

}  // namespace

std::vector<MachineInstruction> Binary::instructions_of(Address entry) {
  std::vector<MachineInstruction> all;
  for (const dwarf::Range& range : ranges_of(*this, entry)) {
    if (range.start == range.end) continue;
    const std::string_view code = bytes_at(range.start).substr(0, range.end - range.start);
    const std::vector<MachineInstruction> part = machine_code(arch()).decode(code, range.start, is_64_bit());
    if (part.empty() || part.back().address + part.back().size != range.end) return {};
    all.insert(all.end(), part.begin(), part.end());
  }
  std::ranges::sort(all, {}, &MachineInstruction::address);
  return all;
}

// The rules for unwinding change only between two instructions, so decoding can start where they last did.
bool Binary::starts_instruction(Address address) {
  const Frame frame = frame_at(*parts_, address);
  Dwarf_Addr start = 0;
  if (!frame || dwarf_frame_info(frame.get(), &start, nullptr, nullptr) < 0) return false;
  const std::vector<MachineInstruction> before =
      machine_code(arch()).decode(bytes_at(start).substr(0, address - start), start, is_64_bit());
  return (before.empty() ? start : before.back().address + before.back().size) == address;
}

std::optional<bool> Binary::has_no_frame_at(Address address) {
  const Frame frame = frame_at(*parts_, address);
  if (!frame) return {};
  Dwarf_Op* rule = nullptr;
  std::size_t count = 0;
  if (dwarf_frame_cfa(frame.get(), &rule, &count) != 0 || count != 1 || rule->atom != DW_OP_bregx)
    return false;
  const Arch::Mode& mode = arch().mode(is_64_bit());
  return rule->number < mode.dwarf_registers.size() &&
         mode.dwarf_registers[rule->number] == ir::Register::sp &&
         static_cast<std::int64_t>(rule->number2) == mode.bytes_pushed_by_call;
}

std::optional<Symbol> Binary::slot_value(Address slot) {
  const ElfFile& file = *parts_->files->file();
  if (!parts_->slots) {
    parts_->slots.emplace();
    for (const ElfFile::Header& section : file.sections()) {
      if (!section.is_loaded) continue;
      for (ElfFile::Relocation& relocation : file.relocations(section)) {
        // The other kind without a name gives the code that chooses an indirect function, and not the
        // function.
        if (relocation.type == arch().programs.relative_relocation)
          relocation.symbol.address = relocation.addend;
        parts_->slots->emplace(relocation.offset, relocation.symbol);
      }
    }
  }
  const ElfFile::Header* home = file.section_at(slot);
  const auto found = parts_->slots->find(slot);
  if (found == parts_->slots->end() || home == nullptr || !home->name.starts_with(".got")) return {};
  return found->second;
}

// Each entry jumps through a slot, whose relocation names the function.
std::vector<PltEntry> Binary::plt_entries() {
  if (kind() != Kind::user) return {};
  const ElfFile& file = *parts_->files->file();
  const ElfFile::Header* table = file.find(file.find(".got.plt") != nullptr ? ".got.plt" : ".got");
  std::vector<PltEntry> entries;
  for (const ElfFile::Header& section : file.sections()) {
    if (!section.name.starts_with(".plt")) continue;
    const std::string_view code = file.contents(&section);
    const std::size_t size = section.entry_size == 8 ? 8 : 16;
    const std::size_t step =
        machine_code(arch()).plt_alignment != 0 ? machine_code(arch()).plt_alignment : size;
    for (std::size_t start = 0; start + size <= code.size(); start += step) {
      const std::optional<Address> slot =
          machine_code(arch()).plt_slot(code.substr(start, size), section.address + start,
                                        table != nullptr ? table->address : 0, is_64_bit());
      const std::optional<Symbol> callee = slot ? slot_value(*slot) : std::nullopt;
      if (callee && !callee->name.empty()) entries.push_back({callee->name, section.address + start});
    }
  }
  return entries;
}

}  // namespace spile::debuginfo
