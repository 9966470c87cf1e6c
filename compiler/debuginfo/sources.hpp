// Where a Binary's ELF files, BTF and symbols come from. Kernels, modules and programs differ only in this.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "compiler/debuginfo/elf_file.hpp"
#include "platform/base/files.hpp"

namespace spile::debuginfo {

// Looks for a separate debug file, and remembers where it looked.
class DebugFileSearch {
 public:
  explicit DebugFileSearch(std::string sysroot) : sysroot_(std::move(sysroot)) {}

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
  std::vector<std::string> tried_;
};

class Sources {
 public:
  explicit Sources(std::string sysroot) : search(std::move(sysroot)) {}
  virtual ~Sources() = default;

  virtual ElfFile* file() = 0;        // the code and data; null if there is only a kernel's BTF
  virtual ElfFile* debug_file() = 0;  // may be file() itself, or null
  virtual std::string build_id();
  virtual Bytes btf();
  virtual SymbolTable symbols();
  virtual std::string how_to_get_dwarf() = 0;

  DebugFileSearch search;
};

std::unique_ptr<Binary> make_binary(Binary::Kind kind, std::string name, std::unique_ptr<Sources> sources,
                                    Binary* kernel = nullptr);

// A user program, a library or an object file.
std::unique_ptr<Binary> make_program(std::unique_ptr<ElfFile> file, const std::string& sysroot);

}  // namespace spile::debuginfo
