// Every copy of every function in some DWARF units, and their global variables, as one flat table that can
// be stored and mapped back.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "compiler/debuginfo/dwarf/entries.hpp"
#include "platform/base/files.hpp"

namespace spile::debuginfo::dwarf {

class Index {
 public:
  using Text = std::uint32_t;

  struct Definition {
    Text name = 0, linkage_name = 0, file = 0;
    std::uint32_t line = 0;
    std::uint32_t first_copy = 0, copy_count = 0;
  };
  struct Copy {
    enum Flag : std::uint32_t { inlined = 1, external = 2, fragment = 4 };
    Address entry = 0;
    std::uint32_t definition = 0, unit = 0, die = 0;
    Text call_file = 0;
    std::uint32_t call_line = 0, flags = 0;
  };
  struct Global {
    Text name = 0;
    std::uint32_t unit = 0, die = 0;
  };

  static Index of_unit(File& file, std::uint32_t unit);
  static Index of_file(File& file);  // cached by build id if the file is large

  [[nodiscard]] std::span<const Definition> definitions() const { return definitions_; }
  [[nodiscard]] std::span<const Copy> copies(const Definition& definition) const {
    return copies_.subspan(definition.first_copy, definition.copy_count);
  }
  [[nodiscard]] std::span<const Global> globals() const { return globals_; }
  [[nodiscard]] std::string_view text(Text offset) const { return strings_ + offset; }

  // Those that match `name` (or, mangled, `linkage_name`), and `file` unless that is empty.
  [[nodiscard]] std::vector<const Definition*> find(const std::string& name, const std::string& file) const;

 private:
  explicit Index(Bytes bytes);

  Bytes bytes_;
  std::span<const Copy> copies_;
  std::span<const Definition> definitions_;
  std::span<const Global> globals_;
  const char* strings_ = nullptr;
};

}  // namespace spile::debuginfo::dwarf
