#include "compiler/debuginfo/binary_files.hpp"

#include <fmt/core.h>

#include "platform/base/files.hpp"
#include "platform/system/processes.hpp"

namespace spile::debuginfo {
namespace {

class ProgramFiles : public BinaryFiles {
 public:
  ProgramFiles(std::unique_ptr<ElfFile> file, const std::string& sysroot)
      : BinaryFiles(sysroot), file_(std::move(file)) {}

  ElfFile* file() override { return file_.get(); }

  ElfFile* debug_file() override {
    if (file_->has_dwarf()) return file_.get();
    if (!debug_file_) debug_file_ = find_debug_file();
    return debug_file_->get();
  }

  std::string how_to_get_dwarf() override {
    return fmt::format(
        "build it with -g, or install the debug package (-dbgsym, -dbg or -debuginfo) that "
        "`find-dbgsym-packages {}` or `dnf debuginfo-install` names",
        file_->path());
  }

 private:
  // A container's own debug files come first. Whichever search succeeds also finds what dwz has moved out.
  std::unique_ptr<ElfFile> find_debug_file() {
    DebugFileSearch inside(root_behind(file_->path()));
    std::unique_ptr<ElfFile> found = inside.sysroot().empty() ? nullptr : inside.for_file(*file_);
    if (!found) return search.for_file(*file_);
    search = inside;
    return found;
  }

  std::unique_ptr<ElfFile> file_;
  std::optional<std::unique_ptr<ElfFile>> debug_file_;
};

}  // namespace

std::string BinaryFiles::build_id() { return file() != nullptr ? file()->build_id() : ""; }

Bytes BinaryFiles::btf() { return {}; }

SymbolTable BinaryFiles::symbols() {
  const ElfFile* best = file();
  if (best == nullptr || best->find(".symtab") == nullptr) {
    const ElfFile* debug = debug_file();
    if (debug != nullptr && debug->find(".symtab") != nullptr) best = debug;
  }
  return SymbolTable(best != nullptr ? best->symbols() : std::vector<Symbol>());
}

std::unique_ptr<Binary> make_program(std::unique_ptr<ElfFile> file, const Arch& arch,
                                     const std::string& sysroot) {
  std::string name = file->path();
  if (file->arch() != &arch)
    throw std::runtime_error(fmt::format("'{}' is not built for {}", name, arch.name));
  return make_binary(Binary::Kind::user, std::move(name), arch,
                     std::make_unique<ProgramFiles>(std::move(file), sysroot));
}

}  // namespace spile::debuginfo
