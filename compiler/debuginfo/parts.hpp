// The inside of a Binary, for the files that implement it.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>

#include "compiler/debuginfo/binary_files.hpp"
#include "compiler/debuginfo/btf.hpp"
#include "compiler/debuginfo/dwarf/index.hpp"
#include "compiler/debuginfo/dwarf/locations.hpp"
#include "compiler/debuginfo/dwarf/types.hpp"

namespace spile::debuginfo {

struct LineRow {
  Address address = 0;
  std::string_view file;
  int line = 0;
  std::uint32_t view = 0;
  bool is_statement = false, ends_prologue = false, ends_sequence = false;
};

struct DebugParts {
  DebugParts(const ElfFile& elf, std::unique_ptr<ElfFile> supplement_file, const ElfFile& code,
             const Arch& arch, dwarf::Types::Finder elsewhere);

  const dwarf::Index& whole_index();
  const dwarf::Index& unit_index(std::uint32_t unit);
  const std::vector<LineRow>& rows(std::uint32_t unit);  // by address
  dwarf::Die entry_of(const Function& function) { return file.entry_at(function.unit, function.die); }

  std::unique_ptr<ElfFile> supplement;
  dwarf::File file;
  dwarf::Types types;
  dwarf::Locations locations;

 private:
  std::optional<dwarf::Index> whole_index_;
  std::map<std::uint32_t, dwarf::Index> unit_indexes_;
  std::map<std::uint32_t, std::vector<LineRow>> rows_;
  std::set<std::string> row_files_;
};

struct Binary::Parts {
  Parts(Kind kind, std::string name, const Arch& arch, std::unique_ptr<BinaryFiles> files, Parts* kernel)
      : kind(kind), name(std::move(name)), arch(arch), files(std::move(files)), kernel(kernel) {}

  SymbolTable& symbols();
  Btf* btf();           // null if there is none
  DebugParts* debug();  // likewise
  [[nodiscard]] bool has_sought_dwarf() const { return debug_.has_value(); }
  std::optional<std::uint32_t> unit_at(std::optional<Address> address);

  // Every copy with DWARF that a query matches, fragments and duplicates included.
  std::vector<Function> copies(const FunctionQuery& query);
  Address start_of_function(Address described);
  Function describe(const dwarf::Index& index, const dwarf::Index::Definition& definition,
                    const dwarf::Index::Copy& copy);
  std::optional<Function> describe(std::uint32_t unit, const dwarf::Die& die);

  const Kind kind;
  const std::string name;
  const Arch& arch;
  const std::unique_ptr<BinaryFiles> files;
  Parts* const kernel;  // of a module
  std::optional<Address> text_start;
  std::optional<std::map<Address, Symbol>> slots;
  std::shared_ptr<Dwarf_CFI> call_frames;

 private:
  std::optional<SymbolTable> symbols_;
  std::optional<std::unique_ptr<Btf>> btf_;
  std::optional<std::unique_ptr<DebugParts>> debug_;
};

}  // namespace spile::debuginfo
