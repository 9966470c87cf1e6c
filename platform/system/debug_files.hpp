#pragma once

#include "platform/system/elf_file.hpp"

namespace spile {

// Looks for a separate debug file, and remembers where it looked.
class DebugFileSearch {
 public:
  // For naming addresses while probes run, symbols without DWARF will do, nothing is downloaded, and files
  // are opened as by ElfFile::try_read().
  enum class Purpose : std::uint8_t { compiling, naming };

  explicit DebugFileSearch(std::string sysroot, Purpose purpose = Purpose::compiling)
      : sysroot_(std::move(sysroot)), purpose_(purpose) {}

  // Each refuses a file whose build id is not the one given, unless that is empty.
  std::unique_ptr<ElfFile> at(const std::string& path, const std::string& build_id);
  std::unique_ptr<ElfFile> by_build_id(const std::string& build_id);
  std::unique_ptr<ElfFile> from_server(const std::string& build_id);  // those in $DEBUGINFOD_URLS
  std::unique_ptr<ElfFile> for_file(const ElfFile& file);             // all of these, and .gnu_debuglink
  std::unique_ptr<ElfFile> supplement_of(const ElfFile& debug_file);  // what dwz moved out of it

  [[nodiscard]] const std::string& sysroot() const { return sysroot_; }
  [[nodiscard]] std::string report() const;  // "tried a, b and c"

 private:
  [[nodiscard]] std::vector<std::string> roots() const;

  std::string sysroot_;
  Purpose purpose_;
  std::vector<std::string> tried_;
};

// Where distributions install the vmlinux of a kernel, with its DWARF.
std::vector<std::string> vmlinux_paths(const std::string& release);

}  // namespace spile
