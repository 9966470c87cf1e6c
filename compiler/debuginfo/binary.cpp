// A Binary's files, symbols, sections, BTF and types.
#include <elf.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <stdexcept>

#include "compiler/debuginfo/parts.hpp"
#include "platform/base/files.hpp"
#include "platform/base/text.hpp"

namespace spile::debuginfo {
namespace {

// A kernel that relocates itself may hold 0 in each pointer. The values are then in its relative relocations,
// which the linker puts first, in the order of their places.
Address pointer_at(Binary& image, Address place) {
  if (const Address stored = dwarf::Reader(image.bytes_at(place)).fixed(8)) return stored;
  const std::string_view bytes = image.section(".rela.dyn").value_or(Section{}).bytes;
  const std::span all(reinterpret_cast<const Elf64_Rela*>(bytes.data()), bytes.size() / sizeof(Elf64_Rela));
  const auto found = std::ranges::partition_point(all, [&](const Elf64_Rela& each) {
    return each.r_info == all.front().r_info && each.r_offset < place;
  });
  return found != all.end() && found->r_offset == place ? found->r_addend : 0;
}

std::vector<std::string_view> sorted_matches(std::vector<std::string_view> names,
                                             const std::string& pattern) {
  std::erase_if(names, [&](std::string_view name) { return !matches(pattern, name); });
  std::sort(names.begin(), names.end());
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

std::optional<ElfFile::Segment> segment_of_type(const ElfFile* file, std::uint32_t type) {
  if (file == nullptr) return {};
  for (const ElfFile::Segment& segment : file->segments()) {
    if (segment.type == type) return segment;
  }
  return {};
}

// A module's pointers are not yet relocated, but most modules define just one system, and a symbol names it.
std::string only_trace_system(const std::vector<Symbol>& symbols) {
  constexpr std::string_view before = "str__", after = "__trace_system_name";
  std::set<std::string_view> systems;
  for (const Symbol& symbol : symbols) {
    if (symbol.name.starts_with(before) && symbol.name.ends_with(after)) {
      systems.insert(symbol.name.substr(before.size(), symbol.name.size() - before.size() - after.size()));
    }
  }
  return systems.size() == 1 ? std::string(*systems.begin()) : "";
}

}  // namespace

std::unique_ptr<Binary> make_binary(Binary::Kind kind, std::string name, const Arch& arch,
                                    std::unique_ptr<BinaryFiles> files, Binary* kernel) {
  return std::make_unique<Binary>(std::make_unique<Binary::Parts>(
      kind, std::move(name), arch, std::move(files), kernel != nullptr ? &kernel->parts() : nullptr));
}

DebugParts::DebugParts(const ElfFile& elf, std::unique_ptr<ElfFile> supplement_file, const ElfFile& code,
                       const Arch& arch, dwarf::Types::Finder elsewhere)
    : supplement(std::move(supplement_file)),
      file(elf, supplement.get()),
      types(file, std::move(elsewhere)),
      locations(file, code, arch) {}

const dwarf::Index& DebugParts::whole_index() {
  if (!whole_index_) whole_index_ = dwarf::Index::of_file(file);
  return *whole_index_;
}

const dwarf::Index& DebugParts::unit_index(std::uint32_t unit) {
  const auto known = unit_indexes_.find(unit);
  if (known != unit_indexes_.end()) return known->second;
  return unit_indexes_.emplace(unit, dwarf::Index::of_unit(file, unit)).first->second;
}

SymbolTable& Binary::Parts::symbols() {
  if (!symbols_) symbols_ = files->symbols();
  return *symbols_;
}

Btf* Binary::Parts::btf() {
  if (!btf_) {
    const Bytes bytes = files->btf();
    Btf* base = kernel != nullptr ? kernel->btf() : nullptr;
    const bool is_usable = !bytes.view().empty() && (kernel == nullptr || base != nullptr);
    btf_ = is_usable ? std::make_unique<Btf>(bytes.view(), base, files->btf_stand_ins()) : nullptr;
  }
  return btf_->get();
}

DebugParts* Binary::Parts::debug() {
  if (debug_) return debug_->get();
  const ElfFile* elf = files->debug_file();
  if (elf == nullptr) return debug_.emplace().get();
  std::unique_ptr<ElfFile> supplement = files->search.supplement_of(*elf);
  if (!supplement && elf->find(".gnu_debugaltlink") != nullptr) return debug_.emplace().get();
  dwarf::Types::Finder elsewhere;
  if (kind != Kind::user) {
    elsewhere = [this](const TypeQuery& query) {
      return btf() != nullptr ? btf()->find_type(query) : debug()->types.find_type(query, {});
    };
  }
  debug_ = std::make_unique<DebugParts>(*elf, std::move(supplement), *files->file(), arch, elsewhere);
  return debug_->get();
}

std::optional<std::uint32_t> Binary::Parts::unit_at(std::optional<Address> address) {
  return address && debug() != nullptr ? debug()->file.unit_at(*address) : std::nullopt;
}

Binary::Binary(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}
Binary::~Binary() = default;

Binary::Kind Binary::kind() const { return parts_->kind; }
const Arch& Binary::arch() const { return parts_->arch; }
const std::string& Binary::name() const { return parts_->name; }
std::string Binary::build_id() { return parts_->files->build_id(); }
bool Binary::has_dwarf() { return parts_->debug() != nullptr; }
bool Binary::has_sought_dwarf() const { return parts_->has_sought_dwarf(); }
bool Binary::has_btf() { return parts_->btf() != nullptr; }

std::string Binary::missing_dwarf_advice() {
  if (has_dwarf()) return {};
  return fmt::format("{} has no DWARF debug information: {} ({})",
                     kind() == Kind::kernel ? "the kernel" : name(), parts_->files->how_to_get_dwarf(),
                     parts_->files->search.report());
}

std::optional<Prototype> Binary::prototype(std::string_view function) {
  return has_btf() ? parts_->btf()->prototype(function) : std::nullopt;
}

std::vector<std::string_view> Binary::btf_functions(const std::string& pattern) {
  if (!has_btf()) return {};
  return sorted_matches(parts_->btf()->function_names(), pattern);
}

std::vector<std::string_view> Binary::tracepoints(const std::string& pattern) {
  if (!has_btf()) return {};
  return sorted_matches(parts_->btf()->tracepoint_names(), pattern);
}

std::optional<Prototype> Binary::tracepoint(std::string_view name) {
  return has_btf() ? parts_->btf()->tracepoint(name) : std::nullopt;
}

// The system is the name of the header that defines the tracepoint only by convention, so read the kernel's
// own record: event_NAME.class->system.
std::string Binary::tracepoint_system(std::string_view name) {
  const auto follow = [this](Address object, std::string_view type_name,
                             std::string_view member_name) -> Address {
    const CType* type = find_type(type_name);
    if (type == nullptr) return 0;
    for (const Member& member : type->body().members) {
      if (member.name == member_name) return pointer_at(*this, object + member.bit_offset / 8);
    }
    return 0;
  };
  if (kind() == Kind::module) return only_trace_system(symbols());
  if (parts_->files->file() == nullptr) return {};
  for (const Symbol& event : find_symbols(std::string("event_") += name)) {
    if (event.kind != Symbol::Kind::object) continue;
    const Address event_class = follow(event.address, "struct trace_event_call", "class");
    const Address system = event_class != 0 ? follow(event_class, "struct trace_event_class", "system") : 0;
    if (system != 0) return std::string(dwarf::Reader(bytes_at(system)).string());
  }
  return {};
}

// BTF holds every type of a kernel, so a search of its DWARF would only fail more slowly.
const CType* Binary::find_type(std::string_view name, std::optional<Address> near) {
  return has_btf() ? parts_->btf()->find_type(TypeQuery(name)) : find_dwarf_type(name, near);
}

const CType* Binary::find_dwarf_type(std::string_view name, std::optional<Address> near) {
  if (!has_dwarf()) return nullptr;
  const TypeQuery query(name);
  const std::optional<std::uint32_t> unit = parts_->unit_at(near);
  const CType* type = unit ? parts_->debug()->types.find_type(query, unit) : nullptr;
  return type != nullptr ? type : parts_->debug()->types.find_type(query, {});
}

std::optional<std::int64_t> Binary::find_enumerator(std::string_view name, std::optional<Address> near) {
  if (const std::optional<std::uint32_t> unit = parts_->unit_at(near)) {
    if (const auto value = parts_->debug()->types.find_enumerator(name, unit)) return value;
  }
  if (has_btf()) return parts_->btf()->find_enumerator(name);
  return has_dwarf() ? parts_->debug()->types.find_enumerator(name, {}) : std::nullopt;
}

const std::vector<Symbol>& Binary::symbols() { return parts_->symbols().all(); }
std::vector<Symbol> Binary::find_symbols(std::string_view name) { return parts_->symbols().named(name); }
std::optional<Symbol> Binary::symbol_at(Address address) { return parts_->symbols().holding(address); }

std::optional<ir::Address> Binary::relocatable(Address address) {
  if (kind() == Kind::module) {
    const std::optional<SectionOffset> place = section_offset(address);
    if (!place) return {};
    return ir::Address{name(), place->section, static_cast<std::int64_t>(place->offset)};
  }
  if (kind() == Kind::user) return {};
  // A small address is an offset among the per-CPU variables. Only a kernel that has this structure at their
  // start links them at 0, as Linux did until 6.15.
  if (const auto offset = static_cast<std::int64_t>(address); offset >= 0) {
    if (!has_btf() || parts_->btf()->find_type(TypeQuery("fixed_percpu_data"))) return {};
    const std::vector<Symbol> start = find_symbols("__per_cpu_start");
    if (start.empty() || static_cast<std::int64_t>(start[0].address) >= 0)
      return ir::Address{name(), "__per_cpu_start", offset};
    address += start[0].address;
  }
  if (!parts_->text_start) {
    const std::vector<Symbol> found = find_symbols("_stext");
    if (found.empty()) throw std::runtime_error("the kernel's symbols lack _stext");
    parts_->text_start = found.front().address;
  }
  return ir::Address{name(), "_stext", static_cast<std::int64_t>(address - *parts_->text_start)};
}

std::optional<SectionOffset> Binary::section_offset(Address address) {
  const ElfFile* file = parts_->files->file();
  const ElfFile::Header* header = file != nullptr ? file->section_at(address) : nullptr;
  if (header == nullptr) return {};
  return SectionOffset{std::string(header->name), address - header->address};
}

std::optional<std::uint64_t> Binary::file_offset(Address address) {
  const ElfFile* file = parts_->files->file();
  if (file == nullptr) return {};
  for (const ElfFile::Segment& segment : file->segments()) {
    if (segment.type == PT_LOAD && address - segment.address < segment.file_size) {
      return address - segment.address + segment.offset;
    }
  }
  return {};
}

std::optional<Section> Binary::section(std::string_view name) {
  const ElfFile* file = parts_->files->file();
  const ElfFile::Header* header = file != nullptr ? file->find(name) : nullptr;
  if (header == nullptr) return {};
  return Section{header->address, file->contents(header)};
}

std::string_view Binary::bytes_at(Address address) {
  const ElfFile* file = parts_->files->file();
  const ElfFile::Header* header = file != nullptr ? file->section_at(address) : nullptr;
  if (header == nullptr) return {};
  const std::string_view bytes = file->contents(header);
  return bytes.substr(std::min<std::uint64_t>(address - header->address, bytes.size()));
}

std::vector<Note> Binary::notes(std::string_view section_name) {
  return parse_notes(section(section_name).value_or(Section{}).bytes);
}

bool Binary::is_position_independent() { return kind() != Kind::user || parts_->files->file()->is_shared(); }

// Only programs have the slot through which the loader talks to debuggers.
bool Binary::is_executable() {
  return kind() == Kind::user &&
         (!is_position_independent() || !parts_->files->file()->dynamic_strings(DT_DEBUG).empty());
}

Address Binary::code_start() {
  for (const ElfFile::Segment& segment : parts_->files->file()->segments()) {
    if (segment.type == PT_LOAD && segment.is_code) return segment.address;
  }
  return 0;
}

bool Binary::is_64_bit() { return kind() != Kind::user || parts_->files->file()->is_64_bit(); }

std::optional<Binary::ThreadLocalBlock> Binary::thread_local_block() {
  const std::optional<ElfFile::Segment> segment = segment_of_type(parts_->files->file(), PT_TLS);
  if (!segment) return {};
  return ThreadLocalBlock{segment->size, std::max<std::uint64_t>(segment->alignment, 1)};
}

}  // namespace spile::debuginfo
