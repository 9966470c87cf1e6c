#include "compiler/debuginfo/sources.hpp"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <fmt/core.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "platform/base/files.hpp"
#include "platform/base/progress.hpp"
#include "platform/base/text.hpp"

namespace spile::debuginfo {
namespace {

// The client brings in curl and TLS, which would slow every start, so it is loaded only when needed.
std::string download_debug_file(const std::string& build_id) {
  static void* const library = dlopen(DEBUGINFOD_SONAME, RTLD_LAZY);
  if (library == nullptr) return {};
  const auto begin = reinterpret_cast<decltype(&debuginfod_begin)>(dlsym(library, "debuginfod_begin"));
  const auto end = reinterpret_cast<decltype(&debuginfod_end)>(dlsym(library, "debuginfod_end"));
  const auto find =
      reinterpret_cast<decltype(&debuginfod_find_debuginfo)>(dlsym(library, "debuginfod_find_debuginfo"));
  debuginfod_client* client = begin != nullptr && end != nullptr && find != nullptr ? begin() : nullptr;
  if (client == nullptr) return {};
  static Progress* shown = nullptr;  // for the callback
  Progress progress("downloading the debug file " + build_id);
  shown = &progress;
  if (const auto on_progress = reinterpret_cast<decltype(&debuginfod_set_progressfn)>(
          dlsym(library, "debuginfod_set_progressfn"))) {
    on_progress(client, [](debuginfod_client*, long done, long total) {
      if (total > 0) shown->advance(done, total);
      return 0;
    });
  }
  char* found = nullptr;
  const int descriptor = find(client, reinterpret_cast<const unsigned char*>(build_id.c_str()), 0, &found);
  end(client);
  if (descriptor < 0) return {};
  close(descriptor);
  const std::unique_ptr<char, decltype(&std::free)> path(found, std::free);
  return path.get();
}

class ProgramSources : public Sources {
 public:
  ProgramSources(std::unique_ptr<ElfFile> file, const std::string& sysroot)
      : Sources(sysroot), file_(std::move(file)) {}

  ElfFile* file() override { return file_.get(); }

  ElfFile* debug_file() override {
    if (file_->has_dwarf()) return file_.get();
    if (!debug_file_) debug_file_ = search.for_file(*file_);
    return debug_file_->get();
  }

  // Fedora and others keep a stripped file's local symbols in a compressed ELF file inside it.
  SymbolTable symbols() override {
    const std::string_view packed = file_->contents(".gnu_debugdata");
    if (packed.empty() || debug_file() != nullptr) return Sources::symbols();
    symbol_file_ = std::make_unique<ElfFile>(file_->path() + " (.gnu_debugdata)", Bytes::borrow(packed));
    std::vector<Symbol> symbols;
    file_->add_symbols(symbols);
    symbol_file_->add_symbols(symbols);
    return SymbolTable(std::move(symbols));
  }

  std::string how_to_get_dwarf() override {
    return fmt::format(
        "build it with -g, or install the debug package (-dbgsym, -dbg or -debuginfo) that "
        "`find-dbgsym-packages {}` or `dnf debuginfo-install` names",
        file_->path());
  }

 private:
  std::unique_ptr<ElfFile> file_, symbol_file_;
  std::optional<std::unique_ptr<ElfFile>> debug_file_;
};

}  // namespace

std::vector<std::string> DebugFileSearch::roots() const {
  std::vector<std::string> roots;
  if (const char* path = std::getenv("SYSTEMTAP_DEBUGINFO_PATH")) {
    for (std::string_view root : split(path, ":")) {
      if (root.starts_with('+') || root.starts_with('-')) root.remove_prefix(1);
      if (!root.empty()) roots.emplace_back(root);
    }
  }
  roots.push_back(sysroot_ + "/usr/lib/debug");
  return roots;
}

std::unique_ptr<ElfFile> DebugFileSearch::at(const std::string& path, const std::string& build_id) {
  std::unique_ptr<ElfFile> file = ElfFile::try_open(path);
  std::string verdict;
  if (!file) {
    if (file_exists(path)) verdict = " (unreadable)";
  } else if (!build_id.empty() && file->build_id() != build_id) {
    verdict = " (wrong build id)";
  } else if (file->has_dwarf() || file->find(".debug_str") != nullptr) {  // dwz may share only strings
    return file;
  } else {
    verdict = " (no DWARF)";
  }
  if (std::count(tried_.begin(), tried_.end(), path + verdict) == 0) tried_.push_back(path + verdict);
  return nullptr;
}

std::unique_ptr<ElfFile> DebugFileSearch::by_build_id(const std::string& build_id) {
  if (build_id.size() <= 2) return nullptr;
  for (const std::string& root : roots()) {
    if (!root.starts_with('/')) continue;
    const std::string path =
        fmt::format("{}/.build-id/{}/{}.debug", root, build_id.substr(0, 2), build_id.substr(2));
    if (std::unique_ptr<ElfFile> file = at(path, build_id)) return file;
  }
  return nullptr;
}

std::unique_ptr<ElfFile> DebugFileSearch::from_server(const std::string& build_id) {
  const char* servers = std::getenv("DEBUGINFOD_URLS");
  if (build_id.empty() || servers == nullptr || split(servers, " ").empty()) return nullptr;
  const std::string path = download_debug_file(build_id);
  if (!path.empty()) return at(path, build_id);
  tried_.emplace_back("the servers in DEBUGINFOD_URLS");
  return nullptr;
}

std::unique_ptr<ElfFile> DebugFileSearch::for_file(const ElfFile& file) {
  const std::string build_id = file.build_id();
  if (std::unique_ptr<ElfFile> found = by_build_id(build_id)) return found;

  // The link is a file name, then a CRC that stands in for a missing build id.
  const std::string_view link = file.contents(".gnu_debuglink");
  std::uint32_t checksum = 0;
  const bool has_link = link.size() > sizeof checksum;
  if (has_link) std::memcpy(&checksum, link.data() + link.size() - sizeof checksum, sizeof checksum);
  const std::string name =
      has_link ? std::string(link.substr(0, link.find('\0'))) : file_name_of(file.path()) + ".debug";
  const std::string folder = folder_of(file.path());
  std::vector<std::string> folders = {folder, folder + "/.debug"};
  for (const std::string& root : roots()) {
    const std::string inside = folder.substr(folder.starts_with(sysroot_) ? sysroot_.size() : 0);
    folders.push_back(root.starts_with('/') ? root + inside : folder + "/" + root);
    if (root.starts_with('/')) folders.push_back(root);
  }
  for (const std::string& candidate : folders) {
    std::unique_ptr<ElfFile> found = at(candidate + "/" + name, build_id);
    if (!found) continue;
    const std::string_view image = found->image();
    if (!build_id.empty() || !has_link ||
        crc32_z(0, reinterpret_cast<const Bytef*>(image.data()), image.size()) == checksum) {
      return found;
    }
    tried_.push_back(found->path() + " (wrong checksum)");
  }
  return from_server(build_id);
}

std::unique_ptr<ElfFile> DebugFileSearch::supplement_of(const ElfFile& debug_file) {
  const std::string_view link = debug_file.contents(".gnu_debugaltlink");  // a path, then a build id
  const std::size_t end = link.find('\0');
  if (end == std::string_view::npos) return nullptr;
  const std::string path(link.substr(0, end));
  const std::string build_id = to_hex(link.substr(end + 1));
  std::unique_ptr<ElfFile> found =
      at(path.starts_with('/') ? sysroot_ + path : folder_of(real_path(debug_file.path())) + "/" + path,
         build_id);
  if (!found) found = by_build_id(build_id);
  return found ? std::move(found) : from_server(build_id);
}

std::string DebugFileSearch::report() const {
  std::string text;
  for (const std::string& path : tried_) text += (text.empty() ? "tried " : ", ") + path;
  return text;
}

std::string Sources::build_id() { return file() != nullptr ? file()->build_id() : ""; }

Bytes Sources::btf() { return {}; }

SymbolTable Sources::symbols() {
  std::vector<Symbol> symbols;
  const ElfFile* best = file();
  if (best == nullptr || best->find(".symtab") == nullptr) {
    const ElfFile* debug = debug_file();
    if (debug != nullptr && debug->find(".symtab") != nullptr) best = debug;
  }
  if (best != nullptr) best->add_symbols(symbols);
  return SymbolTable(std::move(symbols));
}

std::unique_ptr<Binary> make_program(std::unique_ptr<ElfFile> file, const std::string& sysroot) {
  std::string name = file->path();
  return make_binary(Binary::Kind::user, std::move(name),
                     std::make_unique<ProgramSources>(std::move(file), sysroot));
}

}  // namespace spile::debuginfo
