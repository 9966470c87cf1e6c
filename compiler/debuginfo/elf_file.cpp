#include "compiler/debuginfo/elf_file.hpp"

#include <gelf.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <map>
#include <stdexcept>
#include <system_error>
#include "platform/base/compression.hpp"
#include "platform/base/files.hpp"
#include "platform/base/text.hpp"

namespace spile::debuginfo {
namespace {

// Above 0, which DWARF uses for discarded code, and low enough for 32-bit relocations.
constexpr Address object_file_base = 0x10000;
// Sorting a kernel's symbols costs about as much as this many passes over them.
constexpr int most_plain_searches = 30;

// The first bytes of a name as one number, padded with zeros.
std::uint64_t head_of(std::string_view name) {
  std::uint64_t head = 0;
  if (name.size() >= sizeof head) {
    std::memcpy(&head, name.data(), sizeof head);
  } else {
    name.copy(reinterpret_cast<char*>(&head), sizeof head);
  }
  return head;
}

std::uint64_t align_up(std::uint64_t value, std::uint64_t alignment) {
  return alignment > 1 ? (value + alignment - 1) / alignment * alignment : value;
}

std::string_view string_at(std::string_view table, std::uint64_t offset) {
  if (offset >= table.size()) return {};
  return {table.data() + offset, strnlen(table.data() + offset, table.size() - offset)};
}

Symbol::Kind symbol_kind(unsigned type) {
  switch (type) {
    case STT_FUNC: return Symbol::Kind::function;
    case STT_GNU_IFUNC: return Symbol::Kind::indirect_function;
    case STT_OBJECT: return Symbol::Kind::object;
    case STT_TLS: return Symbol::Kind::thread_local_object;
    default: return Symbol::Kind::other;
  }
}

Elf_Data* data_of(Elf* elf, std::size_t index) { return elf_getdata(elf_getscn(elf, index), nullptr); }

bool is_function(const Symbol& symbol) {
  return symbol.kind == Symbol::Kind::function || symbol.kind == Symbol::Kind::indirect_function;
}

}  // namespace

ElfFile::ElfFile(std::string path, Bytes bytes)
    : path_(std::move(path)), bytes_(std::move(bytes)), elf_(nullptr, elf_end) {
  if (std::optional<std::string> unpacked = decompress(image())) bytes_ = Bytes(std::move(*unpacked));
  elf_version(EV_CURRENT);
  if (image().starts_with(ELFMAG)) elf_.reset(elf_memory(bytes_.data(), image().size()));
  GElf_Ehdr header;
  if (!elf_ || gelf_getehdr(handle(), &header) == nullptr) {
    throw std::runtime_error("'" + path_ + "' is not an ELF file");
  }
  type_ = header.e_type;
  machine_ = header.e_machine;
  is_64_bit_ = header.e_ident[EI_CLASS] == ELFCLASS64;
  read_sections();
  if (type_ != ET_REL || machine_ != EM_X86_64) return;
  for (const Header& section : sections_) {
    if (section.type == SHT_RELA && section.name.starts_with(".rela.debug_")) relocate(section);
  }
}

std::unique_ptr<ElfFile> ElfFile::open(const std::string& path) {
  std::optional<Bytes> bytes = Bytes::of_file(path);
  if (!bytes) throw std::system_error(errno, std::generic_category(), "cannot read '" + path + "'");
  return std::make_unique<ElfFile>(path, std::move(*bytes));
}

std::unique_ptr<ElfFile> ElfFile::try_open(const std::string& path) {
  if (!file_exists(path)) return nullptr;
  try {
    return open(path);
  } catch (const std::runtime_error&) {
    return nullptr;
  }
}

void ElfFile::read_sections() {
  std::size_t names = 0;
  if (elf_getshdrstrndx(handle(), &names) != 0) return;
  sections_.emplace_back();
  Address next = object_file_base;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(handle(), section)) != nullptr;) {
    GElf_Shdr raw{};
    gelf_getshdr(section, &raw);
    const char* name = elf_strptr(handle(), names, raw.sh_name);
    const bool is_thread_local = (raw.sh_flags & SHF_TLS) != 0;  // its addresses overlap other sections
    Header header{.name = name != nullptr ? name : "",
                  .address = raw.sh_addr,
                  .size = raw.sh_size,
                  .alignment = raw.sh_addralign,
                  .entry_size = raw.sh_entsize,
                  .index = static_cast<std::uint32_t>(sections_.size()),
                  .type = raw.sh_type,
                  .link = raw.sh_link,
                  .info = raw.sh_info,
                  .is_loaded = (raw.sh_flags & SHF_ALLOC) != 0 && !is_thread_local,
                  .is_code = (raw.sh_flags & SHF_EXECINSTR) != 0};
    if (type_ == ET_REL) {
      header.address = header.is_loaded ? align_up(next, header.alignment) : 0;
      if (header.is_loaded) next = header.address + header.size + 1;
    }
    sections_.push_back(header);
  }
}

void ElfFile::relocate(const Header& relocations) {
  if (relocations.info >= sections_.size()) return;
  const std::string_view target = contents(&sections_[relocations.info]);
  Elf_Data* entries = data_of(handle(), relocations.index);
  Elf_Data* symbols = data_of(handle(), relocations.link);
  GElf_Rela entry;
  for (int i = 0; gelf_getrela(entries, i, &entry) != nullptr; ++i) {
    GElf_Sym symbol;
    if (gelf_getsym(symbols, GELF_R_SYM(entry.r_info), &symbol) == nullptr) continue;
    std::uint64_t value = symbol.st_value + entry.r_addend;
    if (symbol.st_shndx < sections_.size()) value += sections_[symbol.st_shndx].address;
    const unsigned type = GELF_R_TYPE(entry.r_info);
    // A symbol of another module has no address here, and 0 says so.
    if (symbol.st_shndx == SHN_UNDEF) value = 0;
    if (type != R_X86_64_64 && type != R_X86_64_32 && type != R_X86_64_32S) continue;
    const std::size_t size = type == R_X86_64_64 ? 8 : 4;
    if (target.size() < size || entry.r_offset > target.size() - size) continue;
    std::memcpy(const_cast<char*>(target.data()) + entry.r_offset, &value, size);
  }
}

bool ElfFile::is_shared() const { return type_ == ET_DYN; }

bool ElfFile::is_x86() const { return machine_ == EM_X86_64 || machine_ == EM_386; }

bool ElfFile::has_dwarf() const {
  const Header* section = find(".debug_info");
  if (section == nullptr) section = find(".zdebug_info");
  return section != nullptr && section->type != SHT_NOBITS && section->size > 0;
}

std::string ElfFile::build_id() const {
  for (const Header& section : sections_) {
    if (section.type != SHT_NOTE) continue;
    if (std::string id = build_id_in(contents(&section)); !id.empty()) return id;
  }
  return {};
}

const ElfFile::Header* ElfFile::find(std::string_view name) const {
  for (const Header& section : sections_) {
    if (section.name == name) return &section;
  }
  return nullptr;
}

const ElfFile::Header* ElfFile::section_at(Address address) const {
  for (const Header& section : sections_) {
    if (section.is_loaded && address - section.address < section.size) return &section;
  }
  return nullptr;
}

std::string_view ElfFile::contents(const Header* section) const {
  if (section == nullptr || section->type == SHT_NOBITS) return {};
  Elf_Scn* raw = elf_getscn(handle(), section->index);
  GElf_Shdr header{};
  gelf_getshdr(raw, &header);
  if ((header.sh_flags & SHF_COMPRESSED) != 0 && elf_compress(raw, 0, 0) < 0) return {};
  const Elf_Data* data = elf_getdata(raw, nullptr);
  if (data == nullptr || data->d_buf == nullptr) return {};
  return {static_cast<const char*>(data->d_buf), data->d_size};
}

std::vector<ElfFile::Segment> ElfFile::segments() const {
  std::vector<Segment> segments;
  GElf_Phdr raw;
  for (int i = 0; gelf_getphdr(handle(), i, &raw) != nullptr; ++i) {
    segments.push_back({raw.p_type, raw.p_vaddr, raw.p_offset, raw.p_filesz, raw.p_memsz, raw.p_align,
                        (raw.p_flags & PF_X) != 0});
  }
  return segments;
}

void ElfFile::add_symbols(std::vector<Symbol>& symbols) const {
  const Header* table = find(".symtab");
  if (table == nullptr || table->type == SHT_NOBITS) table = find(".dynsym");
  if (table == nullptr || table->type == SHT_NOBITS || table->link >= sections_.size()) return;
  const std::string_view names = contents(&sections_[table->link]);
  Elf_Data* data = data_of(handle(), table->index);
  if (data == nullptr) return;
  symbols.reserve(symbols.size() + data->d_size / sizeof(Elf64_Sym));
  const bool has_versions = names.find('@') != std::string_view::npos;
  GElf_Sym raw;
  for (int i = 1; gelf_getsym(data, i, &raw) != nullptr; ++i) {
    const unsigned type = GELF_ST_TYPE(raw.st_info);
    if (raw.st_shndx == SHN_UNDEF || type == STT_FILE || type == STT_SECTION) continue;
    const std::string_view name = string_at(names, raw.st_name);
    const bool is_relative = type_ == ET_REL && raw.st_shndx < sections_.size();
    symbols.push_back({has_versions ? name.substr(0, name.find('@')) : name,
                       raw.st_value + (is_relative ? sections_[raw.st_shndx].address : 0), raw.st_size,
                       symbol_kind(type), GELF_ST_BIND(raw.st_info) != STB_LOCAL});
  }
}

// Linkers lay the PLT out in several ways, but each entry holds one `jmp *slot(%rip)`, and the slot's
// relocation names the function.
std::vector<PltEntry> ElfFile::plt_entries() const {
  std::map<Address, std::string_view> slots;
  for (const Header& section : sections_) {
    if (section.type != SHT_RELA || !section.is_loaded || section.link >= sections_.size()) continue;
    Elf_Data* entries = data_of(handle(), section.index);
    Elf_Data* symbols = data_of(handle(), section.link);
    GElf_Rela entry;
    GElf_Sym symbol;
    for (int i = 0; gelf_getrela(entries, i, &entry) != nullptr; ++i) {
      if (gelf_getsym(symbols, GELF_R_SYM(entry.r_info), &symbol) == nullptr) continue;
      const char* name = elf_strptr(handle(), sections_[section.link].link, symbol.st_name);
      if (name != nullptr && *name != 0) slots[entry.r_offset] = name;
    }
  }
  std::vector<PltEntry> entries;
  for (const Header& section : sections_) {
    if (!section.name.starts_with(".plt")) continue;
    const std::string_view code = contents(&section);
    const std::size_t stride = section.entry_size == 8 ? 8 : 16;
    for (std::size_t start = 0; start + stride <= code.size(); start += stride) {
      const std::size_t jump = code.substr(start, stride - 4).find("\xff\x25");
      if (jump == std::string_view::npos) continue;
      std::int32_t distance = 0;
      std::memcpy(&distance, code.data() + start + jump + 2, sizeof distance);
      const auto slot = slots.find(section.address + start + jump + 6 + distance);
      if (slot != slots.end()) entries.push_back({slot->second, section.address + start});
    }
  }
  return entries;
}

std::vector<std::string> ElfFile::dynamic_strings(std::int64_t tag) const {
  std::vector<std::string> strings;
  const Header* section = find(".dynamic");
  if (section == nullptr || section->type != SHT_DYNAMIC) return strings;
  Elf_Data* data = data_of(handle(), section->index);
  GElf_Dyn entry;
  for (int i = 0; gelf_getdyn(data, i, &entry) != nullptr; ++i) {
    if (entry.d_tag != tag) continue;
    if (const char* text = elf_strptr(handle(), section->link, entry.d_un.d_val)) strings.emplace_back(text);
  }
  return strings;
}

std::vector<Note> parse_notes(std::string_view bytes) {
  std::vector<Note> notes;
  Elf64_Nhdr header;
  while (bytes.size() >= sizeof header) {
    std::memcpy(&header, bytes.data(), sizeof header);
    const std::uint64_t start = sizeof header + align_up(header.n_namesz, 4);
    if (start + header.n_descsz > bytes.size()) break;
    notes.push_back({string_at(bytes.substr(sizeof header, header.n_namesz), 0), header.n_type,
                     bytes.substr(start, header.n_descsz)});
    bytes.remove_prefix(std::min(bytes.size(), start + align_up(header.n_descsz, 4)));
  }
  return notes;
}

std::string build_id_in(std::string_view notes) {
  for (const Note& note : parse_notes(notes)) {
    if (note.owner == "GNU" && note.type == NT_GNU_BUILD_ID) return to_hex(note.bytes);
  }
  return {};
}

SymbolTable SymbolTable::parse(std::string_view text) {
  std::vector<Symbol> symbols;
  for (const std::string_view line : split(text, "\n")) {
    Address address = 0;
    const char* end = std::from_chars(line.data(), line.data() + line.size(), address, 16).ptr;
    const std::string_view rest = line.substr(end - line.data());  // " T name"
    // Those of modules have a second column, and a reader without privilege sees only zeroes.
    if (address == 0 || rest.size() < 4 || rest.find_first_of(" \t", 3) != std::string_view::npos) continue;
    const bool is_code = std::string_view("TtWw").find(rest[1]) != std::string_view::npos;
    symbols.push_back(
        {rest.substr(3), address, 0, is_code ? Symbol::Kind::function : Symbol::Kind::object, rest[1] < 'a'});
  }
  // The text gives no sizes, so each symbol reaches to the next.
  Address next = 0;
  for (std::size_t i = symbols.size(); i-- > 1;) {
    if (symbols[i].address > symbols[i - 1].address) next = symbols[i].address;
    if (next > symbols[i - 1].address) symbols[i - 1].size = next - symbols[i - 1].address;
  }
  return SymbolTable(std::move(symbols));
}

std::vector<Symbol> SymbolTable::with_prefix(std::string_view prefix) {
  std::vector<Symbol> found;
  if (++name_searches_ <= 3 * most_plain_searches || prefix.empty()) {
    heads_.reserve(symbols_.size());
    while (heads_.size() < symbols_.size()) heads_.push_back(head_of(symbols_[heads_.size()].name));
    const std::uint64_t mask = head_of(std::string(prefix.size(), '\xff'));
    const auto may_match = [mask, wanted = head_of(prefix)](std::uint64_t head) {
      return (head & mask) == wanted;
    };
    for (auto head = heads_.begin(); (head = std::find_if(head, heads_.end(), may_match)) != heads_.end();
         ++head) {
      const Symbol& symbol = symbols_[head - heads_.begin()];
      if (symbol.name.starts_with(prefix)) found.push_back(symbol);
    }
    return found;
  }
  if (by_name_.empty()) {
    for (std::uint32_t i = 0; i < symbols_.size(); ++i) by_name_.emplace_back(symbols_[i].name, i);
    std::sort(by_name_.begin(), by_name_.end());
  }
  std::vector<std::uint32_t> numbers;
  auto entry = std::lower_bound(by_name_.begin(), by_name_.end(), std::pair(prefix, 0U));
  for (; entry != by_name_.end() && entry->first.starts_with(prefix); ++entry)
    numbers.push_back(entry->second);
  std::sort(numbers.begin(), numbers.end());  // so that the answer does not depend on earlier searches
  found.reserve(numbers.size());
  for (const std::uint32_t number : numbers) found.push_back(symbols_[number]);
  return found;
}

std::vector<Symbol> SymbolTable::named(std::string_view name) {
  std::vector<Symbol> found = with_prefix(name);
  std::erase_if(found, [&](const Symbol& symbol) { return symbol.name != name; });
  return found;
}

std::vector<Symbol> SymbolTable::functions(const std::string& pattern) {
  const std::string_view start = std::string_view(pattern).substr(0, pattern.find_first_of("*?[\\"));
  std::vector<Symbol> found;
  for (const Symbol& symbol : with_prefix(start)) {
    if (!is_function(symbol)) continue;
    // The kernel gives these names to the padding before each function.
    if (symbol.name.starts_with("__pfx_") || symbol.name.starts_with("__cfi_")) continue;
    if (symbol.name == pattern || matches(pattern, source_name(symbol.name))) found.push_back(symbol);
  }
  return found;
}

void SymbolTable::sort() {
  if (!by_address_.empty()) return;
  for (std::uint32_t i = 0; i < symbols_.size(); ++i) by_address_.emplace_back(symbols_[i].address, i);
  std::sort(by_address_.begin(), by_address_.end());
}

std::vector<Symbol> SymbolTable::starting_at(Address address) {
  std::vector<Symbol> found;
  if (++address_searches_ <= most_plain_searches) {
    for (const Symbol& symbol : symbols_) {
      if (symbol.address == address) found.push_back(symbol);
    }
    return found;
  }
  sort();
  auto entry = std::lower_bound(by_address_.begin(), by_address_.end(), std::pair(address, 0U));
  for (; entry != by_address_.end() && entry->first == address; ++entry) {
    found.push_back(symbols_[entry->second]);
  }
  return found;
}

std::optional<Symbol> SymbolTable::holding(Address address) {
  const auto counts = [&](const Symbol& symbol) {
    return (symbol.size != 0 || symbol.address == address) &&
           (is_function(symbol) || symbol.kind == Symbol::Kind::object);
  };
  const Symbol* nearest = nullptr;
  if (++address_searches_ <= most_plain_searches) {
    for (const Symbol& symbol : symbols_) {
      if (symbol.address <= address && (!nearest || symbol.address >= nearest->address) && counts(symbol))
        nearest = &symbol;
    }
  } else {
    sort();
    auto entry = std::upper_bound(by_address_.begin(), by_address_.end(), std::pair(address, UINT32_MAX));
    while (!nearest && entry != by_address_.begin()) {
      if (const Symbol& symbol = symbols_[(--entry)->second]; counts(symbol)) nearest = &symbol;
    }
  }
  if (!nearest || (address != nearest->address && address - nearest->address >= nearest->size)) return {};
  return *nearest;
}

}  // namespace spile::debuginfo
