// One ELF file, and tables of symbols.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/debuginfo/binary.hpp"
#include "platform/base/files.hpp"

struct Elf;

namespace spile::debuginfo {

class ElfFile {
 public:
  struct Header {
    std::string_view name;
    Address address = 0;
    std::uint64_t size = 0;
    std::uint64_t alignment = 0, entry_size = 0;
    std::uint32_t index = 0, type = 0, link = 0, info = 0;
    bool is_loaded = false, is_code = false;
  };
  struct Segment {
    std::uint32_t type = 0;
    Address address = 0;
    std::uint64_t offset = 0, file_size = 0, size = 0, alignment = 0;
    bool is_code = false;
  };

  // These unpack a compressed file, and throw if it is not ELF. An object file, such as a kernel module, is
  // given addresses, and its debug sections are relocated to them.
  ElfFile(std::string path, Bytes bytes);
  static std::unique_ptr<ElfFile> open(const std::string& path);
  static std::unique_ptr<ElfFile> try_open(const std::string& path);  // null instead of throwing

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] Elf* handle() const { return elf_.get(); }
  [[nodiscard]] std::string_view image() const { return bytes_.view(); }
  [[nodiscard]] bool is_64_bit() const { return is_64_bit_; }
  [[nodiscard]] bool is_shared() const;
  [[nodiscard]] bool is_x86() const;
  [[nodiscard]] bool has_dwarf() const;
  [[nodiscard]] std::string build_id() const;

  [[nodiscard]] const std::vector<Header>& sections() const { return sections_; }
  [[nodiscard]] const Header* find(std::string_view name) const;
  [[nodiscard]] const Header* section_at(Address address) const;
  [[nodiscard]] std::string_view contents(const Header* section) const;  // empty for null
  [[nodiscard]] std::string_view contents(std::string_view name) const { return contents(find(name)); }
  [[nodiscard]] std::vector<Segment> segments() const;

  void add_symbols(std::vector<Symbol>& symbols) const;
  [[nodiscard]] std::vector<PltEntry> plt_entries() const;
  [[nodiscard]] std::vector<std::string> dynamic_strings(std::int64_t tag) const;

 private:
  void read_sections();
  void relocate(const Header& relocations);

  std::string path_;
  Bytes bytes_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_;
  std::vector<Header> sections_;
  std::uint16_t type_ = 0, machine_ = 0;
  bool is_64_bit_ = true;
};

std::vector<Note> parse_notes(std::string_view bytes);
std::string build_id_in(std::string_view notes);  // in hex

class SymbolTable {
 public:
  explicit SymbolTable(std::vector<Symbol> symbols) : symbols_(std::move(symbols)) {}
  // From text as in System.map and /proc/kallsyms, which must outlive the table.
  static SymbolTable parse(std::string_view text);

  [[nodiscard]] const std::vector<Symbol>& all() const { return symbols_; }
  std::vector<Symbol> named(std::string_view name);
  // Functions whose name in the source, without a suffix such as ".isra.0", matches.
  std::vector<Symbol> functions(const std::string& pattern);
  std::vector<Symbol> starting_at(Address address);
  std::optional<Symbol> holding(Address address);

 private:
  std::vector<Symbol> with_prefix(std::string_view prefix);
  void sort();

  std::vector<Symbol> symbols_;
  std::vector<std::uint64_t> heads_;  // of the names, which are scattered and so slow to pass over
  std::vector<std::pair<Address, std::uint32_t>> by_address_;
  std::vector<std::pair<std::string_view, std::uint32_t>> by_name_;
  int address_searches_ = 0, name_searches_ = 0;
};

inline std::string_view source_name(std::string_view symbol) { return symbol.substr(0, symbol.find('.', 1)); }

}  // namespace spile::debuginfo
