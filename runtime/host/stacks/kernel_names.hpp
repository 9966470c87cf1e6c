// Names for addresses of the running kernel. Nothing is read before it is asked for.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "platform/bundle/stacks.h"
#include "platform/system/elf_file.hpp"
#include "runtime/host/stacks/source_lines.hpp"
#include "runtime/host/stacks/styles.hpp"

namespace spile::host {

class KernelNames {
 public:
  const Symbols& symbols();
  Place place_of(std::uint64_t address, bool after_call, bool with_line);
  Symbols all_lines();
  // The ranges of spile_code_kind.
  std::vector<spile_range> code_kinds();
  std::uint64_t window();  // for spile_wider_stacks::kernel_window
  [[nodiscard]] bool is_hidden() const { return symbols_ && symbols_->entries().empty(); }

 private:
  const SourceLines& lines();
  void follow_modules();

  std::optional<Symbols> symbols_;
  std::string modules_;  // their names, when the symbols were read
  std::unique_ptr<ElfFile> debug_file_;
  std::optional<SourceLines> lines_;
  std::uint64_t relocation_ = 0;
};

}  // namespace spile::host
