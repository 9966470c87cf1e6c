// One ELF file, read with libelf.
#pragma once

#include <cstdint>
#include <forward_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "platform/arch/arch.hpp"
#include "platform/base/files.hpp"

struct Elf;

namespace spile {

struct Symbol {
  enum class Kind : std::uint8_t { function, indirect_function, object, thread_local_object, other };

  std::string_view name;  // without any @VERSION
  std::uint64_t address = 0, size = 0;
  Kind kind = Kind::other;
  bool is_global = false, is_weak = false;
  std::uint16_t section = 0;  // its index, or one of the SHN_ values
};

struct Note {
  std::string_view owner;
  std::uint32_t type = 0;
  std::string_view bytes;
};

// Whatever it gives lives as long as the file.
class ElfFile {
 public:
  struct Header {
    std::string_view name;
    std::uint64_t address = 0, size = 0, alignment = 0, entry_size = 0;
    std::uint32_t index = 0, type = 0, link = 0, info = 0;
    bool is_loaded = false, is_code = false;
  };
  struct Segment {
    std::uint32_t type = 0;
    std::uint64_t address = 0, offset = 0, file_size = 0, size = 0, alignment = 0;
    bool is_code = false, is_writable = false;
  };
  struct Relocation {
    std::uint64_t offset = 0;
    std::uint32_t type = 0;
    std::int64_t addend = 0;
    Symbol symbol;
  };

  // These unpack a compressed file, and throw if it is not ELF. An object file, such as a kernel module, is
  // given addresses, and its debug sections are relocated to them.
  ElfFile(std::string path, Bytes bytes);
  static std::unique_ptr<ElfFile> open(const std::string& path);
  static std::unique_ptr<ElfFile> try_open(const std::string& path);  // null instead of throwing
  // This one reads each part on first need and maps nothing, so a file that is cut short meanwhile cannot
  // crash the reader. Gives null unless the file is ELF.
  static std::unique_ptr<ElfFile> try_read(const Descriptor& file, std::string path = "");

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] Elf* handle() const { return elf_.get(); }
  [[nodiscard]] const Descriptor& descriptor() const { return file_; }  // only after try_read()
  [[nodiscard]] std::string_view image() const;
  [[nodiscard]] const Arch* arch() const { return arch_; }  // null if it is not supported
  [[nodiscard]] bool is_64_bit() const { return is_64_bit_; }
  [[nodiscard]] bool is_shared() const;
  [[nodiscard]] bool has_dwarf() const;
  [[nodiscard]] std::string build_id() const;  // in hex; empty if it has none

  [[nodiscard]] const std::vector<Header>& sections() const { return sections_; }
  [[nodiscard]] const Header* find(std::string_view name) const;
  [[nodiscard]] const Header* section_at(std::uint64_t address) const;
  [[nodiscard]] std::string_view contents(const Header* section) const;  // empty for null
  [[nodiscard]] std::string_view contents(std::string_view name) const { return contents(find(name)); }
  [[nodiscard]] std::vector<Segment> segments() const;

  // All that the file defines, with those that a stripped file keeps in .gnu_debugdata.
  [[nodiscard]] std::vector<Symbol> symbols() const;
  [[nodiscard]] std::vector<Relocation> relocations(
      const Header& section) const;  // none unless it holds some
  [[nodiscard]] std::vector<std::string> dynamic_strings(std::int64_t tag) const;
  [[nodiscard]] std::string interpreter() const;

 private:
  class SymbolReader;

  ElfFile() = default;
  bool read_headers(Elf* elf);
  void relocate(const Header& section);

  std::string path_;
  Bytes bytes_;
  Descriptor file_;
  std::shared_ptr<Elf> elf_;
  mutable std::unique_ptr<ElfFile> embedded_symbols_;
  mutable std::forward_list<std::string> unpacked_;  // sections that libelf could not unpack
  std::vector<Header> sections_;
  const Arch* arch_ = nullptr;
  std::uint16_t type_ = 0;
  bool is_64_bit_ = true;
};

std::vector<Note> parse_notes(std::string_view bytes);
std::string build_id_in(std::string_view notes);  // in hex

}  // namespace spile
