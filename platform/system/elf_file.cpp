#include "platform/system/elf_file.hpp"

#include <gelf.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <stdexcept>
#include <system_error>
#include "platform/base/compression.hpp"
#include "platform/base/files.hpp"
#include "platform/base/text.hpp"

namespace spile {
namespace {

// Above 0, which DWARF uses for discarded code, and low enough for 32-bit relocations.
constexpr std::uint64_t object_file_base = 0x10000;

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

// Before version 0.189, libelf knows no zstd. This leaves the section as if it did, for libdw too.
bool unpack(Elf_Scn* section, bool is_64_bit, std::string& storage) {
  const std::size_t heading = is_64_bit ? sizeof(Elf64_Chdr) : sizeof(Elf32_Chdr);
  GElf_Shdr header{};
  Elf_Data* data = elf_getdata(section, nullptr);
  if (data == nullptr || data->d_size < heading || gelf_getshdr(section, &header) == nullptr) return false;
  storage =
      decompress({static_cast<const char*>(data->d_buf) + heading, data->d_size - heading}).value_or("");
  if (storage.empty()) return false;
  data->d_buf = storage.data();
  data->d_size = header.sh_size = storage.size();
  data->d_type = ELF_T_BYTE;
  header.sh_flags &= ~GElf_Xword{SHF_COMPRESSED};
  return gelf_update_shdr(section, &header) != 0;
}

}  // namespace

class ElfFile::SymbolReader {
 public:
  SymbolReader(const ElfFile& file, std::uint32_t table) : file_(file), data_(data_of(file.handle(), table)) {
    if (data_ != nullptr && file.sections_[table].link < file.sections_.size())
      names_ = file.contents(&file.sections_[file.sections_[table].link]);
    has_versions_ = contains(names_, "@");
  }

  // Gives false past the last one.
  bool read(std::size_t index, Symbol& symbol) const {
    GElf_Sym raw;
    if (gelf_getsym(data_, static_cast<int>(index), &raw) == nullptr) return false;
    const unsigned type = GELF_ST_TYPE(raw.st_info), binding = GELF_ST_BIND(raw.st_info);
    const std::string_view name =
        type == STT_FILE || type == STT_SECTION ? "" : string_at(names_, raw.st_name);
    const bool is_relative = file_.type_ == ET_REL && raw.st_shndx < file_.sections_.size();
    symbol = {has_versions_ ? name.substr(0, name.find('@', 1)) : name,
              raw.st_value + (is_relative ? file_.sections_[raw.st_shndx].address : 0),
              raw.st_size,
              symbol_kind(type),
              binding != STB_LOCAL,
              binding == STB_WEAK,
              raw.st_shndx};
    return true;
  }

 private:
  const ElfFile& file_;
  Elf_Data* data_;
  std::string_view names_;
  bool has_versions_ = false;
};

ElfFile::ElfFile(std::string path, Bytes bytes) : path_(std::move(path)), bytes_(std::move(bytes)) {
  if (!bytes_.view().starts_with(ELFMAG)) bytes_ = Bytes(decompress(bytes_.view()).value_or(""));
  elf_version(EV_CURRENT);
  if (!read_headers(elf_memory(bytes_.data(), bytes_.view().size())))
    throw std::runtime_error("'" + path_ + "' is not an ELF file");
  for (const Header& section : sections_) {
    if (type_ == ET_REL && arch_ != nullptr && section.name.starts_with(".rela.debug_")) relocate(section);
  }
}

std::unique_ptr<ElfFile> ElfFile::try_read(const Descriptor& file, std::string path) {
  std::unique_ptr<ElfFile> elf(new ElfFile);
  elf->path_ = std::move(path);
  elf->file_.reset(fcntl(file.get(), F_DUPFD_CLOEXEC, 0));
  elf_version(EV_CURRENT);
  return elf->read_headers(elf_begin(elf->file_.get(), ELF_C_READ, nullptr)) ? std::move(elf) : nullptr;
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

bool ElfFile::read_headers(Elf* elf) {
  elf_.reset(elf, elf_end);
  GElf_Ehdr first;
  if (gelf_getehdr(handle(), &first) == nullptr) return false;
  type_ = first.e_type;
  arch_ = Arch::of_elf(first.e_machine);
  is_64_bit_ = first.e_ident[EI_CLASS] == ELFCLASS64;

  std::size_t names = 0;
  if (elf_getshdrstrndx(handle(), &names) != 0) return true;
  sections_.emplace_back();
  std::uint64_t next = object_file_base;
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
  return true;
}

void ElfFile::relocate(const Header& section) {
  if (section.info >= sections_.size()) return;
  const std::string_view target = contents(&sections_[section.info]);
  for (const Relocation& entry : relocations(section)) {
    // A symbol of another module has no address here, and 0 says so.
    const std::uint64_t value = entry.symbol.section == SHN_UNDEF ? 0 : entry.symbol.address + entry.addend;
    const std::size_t size = arch_->kernel.address_relocation_size(entry.type);
    if (size <= target.size() && entry.offset <= target.size() - size)
      std::memcpy(const_cast<char*>(target.data()) + entry.offset, &value, size);
  }
}

std::vector<ElfFile::Relocation> ElfFile::relocations(const Header& section) const {
  std::vector<Relocation> all;
  if (section.type != SHT_RELA && section.type != SHT_REL) return all;
  const SymbolReader symbols(*this, section.link);
  Elf_Data* data = data_of(handle(), section.index);
  for (int i = 0;; ++i) {
    GElf_Rela raw;
    if (GElf_Rel plain; section.type == SHT_REL && gelf_getrel(data, i, &plain) != nullptr) {
      raw = {plain.r_offset, plain.r_info, 0};
    } else if (gelf_getrela(data, i, &raw) == nullptr) {
      return all;
    }
    Relocation entry{raw.r_offset, static_cast<std::uint32_t>(GELF_R_TYPE(raw.r_info)), raw.r_addend};
    if (symbols.read(GELF_R_SYM(raw.r_info), entry.symbol)) all.push_back(entry);
  }
}

std::string_view ElfFile::image() const {
  std::size_t size = 0;
  const char* start = elf_rawfile(handle(), &size);
  return {start, size};
}

std::string ElfFile::interpreter() const { return std::string(up_to_nul(contents(".interp"))); }

bool ElfFile::is_shared() const { return type_ == ET_DYN; }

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
  // A program runs without its table of sections, so some have none.
  for (const Segment& segment : sections_.size() <= 1 ? segments() : std::vector<Segment>()) {
    if (segment.type != PT_NOTE || segment.offset > image().size()) continue;
    if (std::string id = build_id_in(image().substr(segment.offset, segment.file_size)); !id.empty())
      return id;
  }
  return {};
}

const ElfFile::Header* ElfFile::find(std::string_view name) const {
  for (const Header& section : sections_) {
    if (section.name == name) return &section;
  }
  return nullptr;
}

const ElfFile::Header* ElfFile::section_at(std::uint64_t address) const {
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
  if ((header.sh_flags & SHF_COMPRESSED) != 0 && elf_compress(raw, 0, 0) < 0 &&
      !unpack(raw, is_64_bit_, unpacked_.emplace_front()))
    return {};
  const Elf_Data* data = elf_getdata(raw, nullptr);
  if (data == nullptr || data->d_buf == nullptr) return {};
  return {static_cast<const char*>(data->d_buf), data->d_size};
}

std::vector<ElfFile::Segment> ElfFile::segments() const {
  std::vector<Segment> segments;
  GElf_Phdr raw;
  for (int i = 0; gelf_getphdr(handle(), i, &raw) != nullptr; ++i) {
    segments.push_back({raw.p_type, raw.p_vaddr, raw.p_offset, raw.p_filesz, raw.p_memsz, raw.p_align,
                        (raw.p_flags & PF_X) != 0, (raw.p_flags & PF_W) != 0});
  }
  return segments;
}

std::vector<Symbol> ElfFile::symbols() const {
  std::vector<Symbol> all;
  const Header* table = find(".symtab");
  if (table == nullptr || table->type == SHT_NOBITS) {
    table = find(".dynsym");
    // Fedora and others keep the remaining symbols in a compressed ELF file inside the stripped one.
    if (!embedded_symbols_ && find(".gnu_debugdata") != nullptr)
      embedded_symbols_ = try_read(memory_file(decompress(contents(".gnu_debugdata")).value_or("")));
    if (embedded_symbols_ && embedded_symbols_->find(".symtab") != nullptr &&
        embedded_symbols_->find(".gnu_debugdata") == nullptr)
      all = embedded_symbols_->symbols();
  }
  if (table == nullptr || table->type == SHT_NOBITS) return all;
  const SymbolReader reader(*this, table->index);
  all.reserve(all.size() + contents(table).size() / sizeof(Elf64_Sym));
  Symbol symbol;
  for (std::size_t i = 1; reader.read(i, symbol); ++i) {
    if (symbol.section != SHN_UNDEF && !symbol.name.empty()) all.push_back(symbol);
  }
  return all;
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

}  // namespace spile
