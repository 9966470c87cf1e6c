// A DWARF file, and conveniences over libdw's entries.
#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "compiler/debuginfo/model/value_place.hpp"
#include "platform/base/files.hpp"
#include "platform/system/elf_file.hpp"

namespace spile::debuginfo::dwarf {

struct Range {
  Address start = 0, end = 0;
  [[nodiscard]] bool holds(Address address) const { return start <= address && address < end; }
};

// Attributes are also looked for in an entry's abstract origin and specification.
class Die {
 public:
  Die() = default;
  explicit Die(const Dwarf_Die& raw) : raw_(raw) {}

  explicit operator bool() const { return raw_.addr != nullptr; }
  bool operator==(const Die& other) const { return id() == other.id(); }
  [[nodiscard]] const void* id() const { return raw_.addr; }
  [[nodiscard]] Dwarf_Die* raw() const { return &raw_; }

  [[nodiscard]] int tag() const { return dwarf_tag(&raw_); }
  [[nodiscard]] std::string_view name() const;
  [[nodiscard]] bool has_own(unsigned name) const { return dwarf_hasattr(&raw_, name) != 0; }
  [[nodiscard]] std::optional<Dwarf_Attribute> attribute(unsigned name) const;
  [[nodiscard]] std::optional<std::uint64_t> number(unsigned name) const;
  [[nodiscard]] std::string_view string(unsigned name) const;
  [[nodiscard]] bool flag(unsigned name) const;
  [[nodiscard]] Die reference(unsigned name) const;
  [[nodiscard]] Die origin() const;  // the end of the chain of abstract origins; itself if it has none
  [[nodiscard]] Die unit() const;
  [[nodiscard]] std::vector<Die> children() const;
  [[nodiscard]] std::vector<Range> ranges() const;
  [[nodiscard]] bool holds(Address address) const { return dwarf_haspc(&raw_, address) > 0; }
  [[nodiscard]] std::optional<Address> entry() const;

 private:
  mutable Dwarf_Die raw_{};  // libdw caches the abbreviation in it
};

bool is_cplusplus(const Die& unit);
bool is_c_family(const Die& unit);

// libdw's handles are not thread-safe, so each thread needs a File of its own.
class File {
 public:
  File(const ElfFile& elf, const ElfFile* supplement);  // throws if libdw refuses it

  [[nodiscard]] Dwarf* handle() const { return handle_.get(); }
  [[nodiscard]] const ElfFile& elf() const { return elf_; }
  [[nodiscard]] bool has_supplement() const { return supplement_ != nullptr; }

  // A unit is named by the offset of its entry in this file, even if its contents are in a .dwo file.
  const std::vector<std::uint32_t>& units();
  std::optional<std::uint32_t> unit_at(Address address);
  Die unit_entry(std::uint32_t unit);  // the one with the children
  Die entry_at(std::uint32_t unit, std::uint64_t offset);

  std::vector<Die> ancestors(const Die& die);  // the innermost first, up to but without the unit

  // By the numbers that DW_AT_decl_file and the line table use in that entry's unit.
  const std::vector<std::string>& file_names(const Die& die);
  void forget_file_names() { file_names_.clear(); }

  // What `scan` makes of the whole file, from the cache if the file is large. `format` ends in its version.
  Bytes cached(std::string_view format, const std::function<std::string()>& scan);

 private:
  using Handle = std::unique_ptr<Dwarf, int (*)(Dwarf*)>;

  void read_address_table();
  void add_code(Range range, Dwarf_Off header);

  const ElfFile& elf_;
  Handle supplement_{nullptr, dwarf_end};
  Handle handle_{nullptr, dwarf_end};
  std::string_view lines_, line_strings_, strings_;
  std::vector<std::uint32_t> units_;
  std::map<Address, std::pair<Address, Dwarf_Off>> code_;  // by its end: its start and its unit's header
  bool has_asked_units_ = false;
  std::unordered_map<const Dwarf_CU*, std::vector<Die>> top_level_;
  std::unordered_map<const Dwarf_CU*, std::vector<std::string>> file_names_;
};

// Reads little-endian DWARF data. Past the end it gives zeroes, and failed() says so.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] bool failed() const { return failed_; }
  std::string_view take(std::uint64_t size);
  std::uint64_t fixed(unsigned size);
  std::uint64_t leb128();
  std::string_view string();

 private:
  std::string_view rest_;
  bool failed_ = false;
};

}  // namespace spile::debuginfo::dwarf
