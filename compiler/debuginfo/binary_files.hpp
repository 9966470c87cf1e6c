// Where a Binary's ELF files, BTF and symbols come from. Kernels, modules and programs differ only in this.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "compiler/debuginfo/binary.hpp"
#include "compiler/debuginfo/symbol_table.hpp"
#include "platform/base/files.hpp"
#include "platform/system/debug_files.hpp"

namespace spile::debuginfo {

class BinaryFiles {
 public:
  explicit BinaryFiles(std::string sysroot) : search(std::move(sysroot)) {}
  virtual ~BinaryFiles() = default;

  virtual ElfFile* file() = 0;        // the code and data; null if there is only a kernel's BTF
  virtual ElfFile* debug_file() = 0;  // may be file() itself, or null
  virtual std::string build_id();
  virtual Bytes btf();
  virtual std::string_view btf_stand_ins() { return {}; }
  virtual SymbolTable symbols();
  virtual std::string how_to_get_dwarf() = 0;

  DebugFileSearch search;
};

std::unique_ptr<Binary> make_binary(Binary::Kind kind, std::string name, const Arch& arch,
                                    std::unique_ptr<BinaryFiles> files, Binary* kernel = nullptr);

// A user program, a library or an object file.
std::unique_ptr<Binary> make_program(std::unique_ptr<ElfFile> file, const Arch& arch,
                                     const std::string& sysroot);

}  // namespace spile::debuginfo
