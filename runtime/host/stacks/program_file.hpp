// A program or library. It is kept open, so its names outlast its processes, its container and its removal.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "platform/bundle/languages.h"
#include "platform/system/elf_file.hpp"
#include "runtime/host/stacks/source_lines.hpp"
#include "runtime/host/stacks/symbols.hpp"

namespace spile::host {

// Places are offsets in the file. One that is not ELF, or has changed since it was opened, has no names.
class ProgramFile {
 public:
  // `root` leads to the files of the process that has it mapped. The descriptor may be absent.
  ProgramFile(std::string path, Descriptor file, const std::string& root);
  static std::unique_ptr<ProgramFile> of_vdso();

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] bool is_open() const { return static_cast<bool>(file_); }
  [[nodiscard]] bool is_program() const { return !segments_.empty(); }
  [[nodiscard]] std::vector<spile_range> unwind_rules() const;
  const Symbols& symbols();
  std::optional<Label> line_at(std::uint64_t offset);
  Symbols all_lines();
  const std::vector<std::string>& inlined_at(std::uint64_t offset);
  // By the unwind tables, for a function that has no symbol.
  std::optional<std::uint64_t> function_start(std::uint64_t offset);
  [[nodiscard]] std::optional<spile_runtime> runtime() const;  // throws UnknownRuntime

 private:
  [[nodiscard]] bool is_unchanged() const;
  [[nodiscard]] std::unique_ptr<ElfFile> read() const;
  [[nodiscard]] std::optional<std::uint64_t> offset_of(std::uint64_t address) const;
  [[nodiscard]] std::optional<std::uint64_t> address_of(std::uint64_t offset) const;
  void add_symbols(const ElfFile& elf, Symbols& symbols) const;
  const SourceLines& lines();

  std::string path_;
  Descriptor file_, debug_file_;
  std::pair<std::int64_t, std::int64_t> version_;
  std::vector<ElfFile::Segment> segments_;
  std::optional<Symbols> symbols_;
  std::optional<SourceLines> lines_;
  bool has_dwarf_ = false;
  std::optional<Symbols> go_lines_;  // if it has no DWARF
  std::optional<std::map<std::uint64_t, std::uint64_t>> function_bounds_;
  std::map<std::uint64_t, std::vector<std::string>> inlined_;
};

}  // namespace spile::host
