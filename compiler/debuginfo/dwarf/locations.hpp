// Turns DWARF's location lists and expressions into Locations.
#pragma once

#include <span>

#include "compiler/debuginfo/dwarf/entries.hpp"

namespace spile::debuginfo::dwarf {

// The moment at which variables are read.
struct Moment {
  Address pc = 0;
  std::optional<std::uint32_t> view;  // which of the statements at `pc`
  Die frame;                          // the real function that holds `pc`; none for a global
  bool starts_frame = false;          // `pc` is that function's first instruction
  bool starts_copy = false;           // or that of the inlined copy whose variables these are
};

class Locations {
 public:
  // Programs keep their call frame information in `code`, and kernels in the DWARF file.
  Locations(File& file, const ElfFile& code, const Arch& arch) : file_(file), code_(code), arch_(arch) {}

  ValuePlace of(const Die& variable, const Moment& moment, int depth = 0);
  // True if the variable's location changes over the function, which only optimized code describes.
  static bool is_tracked(const Die& variable);

  // These throw Unavailable.
  Formula frame_base(const Moment& moment, int depth);
  Formula frame_address(const Moment& moment, int depth);
  [[nodiscard]] const Arch::Mode& mode() const { return arch_.mode(is_64_bit()); }
  [[nodiscard]] bool is_64_bit() const { return file_.elf().is_64_bit(); }

 private:
  std::optional<std::span<Dwarf_Op>> choose(const Die& die, Dwarf_Attribute& list, const Moment& moment);

  File& file_;
  const ElfFile& code_;
  const Arch& arch_;
  std::unique_ptr<Dwarf_CFI, int (*)(Dwarf_CFI*)> exception_frames_{nullptr, dwarf_cfi_end};
};

}  // namespace spile::debuginfo::dwarf
