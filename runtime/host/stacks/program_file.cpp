#include "runtime/host/stacks/program_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <gelf.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <string_view>

#include "platform/base/files.hpp"
#include "platform/base/text.hpp"
#include "runtime/host/attach/running_kernel.hpp"
#include "runtime/host/stacks/call_frames.hpp"

namespace spile::host {
namespace {

// It reads and does not map, so a file that is cut short meanwhile cannot crash staprun.
class ElfReader {
 public:
  struct Section {
    GElf_Shdr header{};
    std::string_view bytes;
  };

  explicit ElfReader(int descriptor) {
    elf_version(EV_CURRENT);
    elf_.reset(elf_begin(descriptor, ELF_C_READ, nullptr));
    elf_getshdrstrndx(get(), &names_);
  }

  [[nodiscard]] Elf* get() const { return elf_.get(); }

  [[nodiscard]] Elf_Scn* find(std::string_view name, GElf_Shdr& header) const {
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(get(), section)) != nullptr;) {
      if (gelf_getshdr(section, &header) != nullptr && header.sh_type != SHT_NOBITS &&
          string(names_, header.sh_name) == name)
        return section;
    }
    return nullptr;
  }

  [[nodiscard]] Section section(std::string_view name) const {
    Section result;
    Elf_Scn* found = find(name, result.header);
    if (found != nullptr && (result.header.sh_flags & SHF_COMPRESSED) != 0) elf_compress(found, 0, 0);
    const Elf_Data* data = elf_getdata(found, nullptr);
    if (data != nullptr && data->d_buf != nullptr)
      result.bytes = {static_cast<char*>(data->d_buf), data->d_size};
    return result;
  }

  [[nodiscard]] std::string_view string(std::size_t table, std::size_t offset) const {
    const char* text = elf_strptr(get(), table, offset);
    return text != nullptr ? text : "";
  }

  [[nodiscard]] std::string build_id() const {
    return build_id_in_notes(section(".note.gnu.build-id").bytes);
  }

 private:
  std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, elf_end};
  std::size_t names_ = 0;
};

std::pair<std::int64_t, std::int64_t> version_of(int descriptor) {
  struct stat status{};
  fstat(descriptor, &status);
  return {status.st_size, status.st_mtim.tv_sec};
}

// A link is a name, padding, and the CRC of the debug file.
Descriptor follow_debug_link(const ElfReader& elf, const std::string& path, const std::string& root) {
  const std::string_view link = elf.section(".gnu_debuglink").bytes;
  if (link.size() <= sizeof(std::uint32_t)) return {};
  std::uint32_t crc = 0;
  std::memcpy(&crc, &link[link.size() - sizeof crc], sizeof crc);
  const std::string folder = path.substr(0, path.rfind('/') + 1);
  for (const std::string& place : {folder, folder + ".debug/", "/usr/lib/debug" + folder}) {
    Descriptor file = open_regular_file(root + place + std::string(up_to_nul(link)));
    if (!file || place + std::string(up_to_nul(link)) == path) continue;
    if (const std::string id = elf.build_id(); !id.empty()) {
      if (ElfReader(file.get()).build_id() == id) return file;
      continue;
    }
    const std::string bytes = read_file_or_empty(path_of(file));
    if (crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()) == crc) return file;
  }
  return {};
}

// Of a function's names, the one that programs call it by.
std::uint32_t rank_of(const GElf_Sym& symbol, std::string_view name) {
  const std::uint32_t underscores = std::min<std::size_t>(name.find_first_not_of('_'), 3);
  return (symbol.st_size == 0 ? 16 : 0) + (GELF_ST_BIND(symbol.st_info) == STB_LOCAL ? 8 : 0) +
         2 * underscores + (GELF_ST_BIND(symbol.st_info) == STB_WEAK ? 1 : 0);
}

}  // namespace

Descriptor open_debug_file(const std::string& build_id, const std::string& root) {
  if (build_id.empty()) return {};
  const std::string path =
      fmt::format("/usr/lib/debug/.build-id/{}/{}.debug", build_id.substr(0, 2), build_id.substr(2));
  Descriptor file = open_regular_file(root + path);
  if (!file) file = open_regular_file(path);
  const char* home = std::getenv("HOME");
  if (file || home == nullptr) return file;
  return open_regular_file(fmt::format("{}/.cache/debuginfod_client/{}/debuginfo", home, build_id));
}

ProgramFile::ProgramFile(std::string path, Descriptor file, const std::string& root)
    : path_(std::move(path)), file_(std::move(file)), version_(version_of(file_.get())) {
  const ElfReader elf(file_.get());
  GElf_Phdr segment;
  for (int index = 0; gelf_getphdr(elf.get(), index, &segment) != nullptr; ++index) {
    if (segment.p_type == PT_LOAD) segments_.push_back({segment.p_vaddr, segment.p_memsz, segment.p_offset});
  }
  debug_file_ = open_debug_file(elf.build_id(), root);
  if (!debug_file_) debug_file_ = follow_debug_link(elf, path_, root);
}

std::unique_ptr<ProgramFile> ProgramFile::of_vdso() {
  Descriptor copy(memfd_create("vdso", MFD_CLOEXEC));
  const auto* image = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR));
  if (image == nullptr || write(copy.get(), image, image->e_shoff + image->e_shnum * sizeof(Elf64_Shdr)) < 0)
    copy.reset();
  return std::make_unique<ProgramFile>("[vdso]", std::move(copy), "");
}

int ProgramFile::unchanged_file() const { return version_of(file_.get()) == version_ ? file_.get() : -1; }

std::optional<std::uint64_t> ProgramFile::offset_of(std::uint64_t address) const {
  for (const Segment& segment : segments_) {
    if (address - segment.address <= segment.size) return address - segment.address + segment.offset;
  }
  return std::nullopt;
}

ProgramFile::Needs ProgramFile::needs() const {
  const ElfReader elf(unchanged_file());
  Needs needs;
  if (const std::string_view loader = elf.section(".interp").bytes; !loader.empty())
    needs.libraries.emplace_back(up_to_nul(loader));
  GElf_Shdr header{};
  Elf_Data* data = elf_getdata(elf.find(".dynamic", header), nullptr);
  GElf_Dyn entry;
  for (int index = 0; gelf_getdyn(data, index, &entry) != nullptr; ++index) {
    if (entry.d_tag == DT_NEEDED) needs.libraries.emplace_back(elf.string(header.sh_link, entry.d_un.d_val));
    if (entry.d_tag == DT_RUNPATH || entry.d_tag == DT_RPATH)
      needs.search_path = elf.string(header.sh_link, entry.d_un.d_val);
  }
  return needs;
}

std::vector<spile_range> ProgramFile::unwind_rules() const {
  const ElfReader elf(unchanged_file());
  if (gelf_getclass(elf.get()) != ELFCLASS64) return {};
  const ElfReader::Section loaded = elf.section(".eh_frame");
  std::vector<RuleRow> rows = read_call_frames(loaded.bytes, loaded.header.sh_addr, FrameSection::eh_frame);
  // Go, and C built without unwind tables, describe their own code only here.
  const std::vector<RuleRow> others =
      read_call_frames(elf.section(".debug_frame").bytes, 0, FrameSection::debug_frame);
  if (!others.empty()) rows = merge_rows(rows, others);
  std::vector<spile_range> rules;
  rules.reserve(rows.size());
  for (const RuleRow& row : rows) {
    const std::uint64_t offset = offset_of(row.address).value_or(UINT64_MAX);
    if (offset <= UINT32_MAX && (rules.empty() || offset > rules.back().start))
      rules.push_back({static_cast<unsigned>(offset), row.rule});
  }
  return rules;
}

void ProgramFile::add_symbols(int descriptor, Symbols& symbols) const {
  const ElfReader elf(descriptor);
  GElf_Shdr table{};
  Elf_Scn* section = elf.find(".symtab", table);
  Elf_Data* data = elf_getdata(section != nullptr ? section : elf.find(".dynsym", table), nullptr);
  GElf_Sym symbol;
  for (int index = 0; gelf_getsym(data, index, &symbol) != nullptr; ++index) {
    const int type = GELF_ST_TYPE(symbol.st_info);
    const std::optional<std::uint64_t> offset = offset_of(symbol.st_value);
    if (!offset || symbol.st_shndx == SHN_UNDEF || symbol.st_shndx == SHN_ABS) continue;
    if (type != STT_FUNC && type != STT_OBJECT && type != STT_GNU_IFUNC && type != STT_NOTYPE) continue;
    std::uint64_t size = symbol.st_size;
    if (size == 0) {
      // Functions in assembly may have no size. A local label would hide the function that it lies in.
      GElf_Shdr home;
      if (gelf_getshdr(elf_getscn(elf.get(), symbol.st_shndx), &home) == nullptr) continue;
      if ((home.sh_flags & SHF_EXECINSTR) == 0) continue;
      if (type == STT_NOTYPE && GELF_ST_BIND(symbol.st_info) == STB_LOCAL &&
          !elf.string(table.sh_link, symbol.st_name).ends_with("_start"))
        continue;
      size = home.sh_addr + home.sh_size - symbol.st_value;
    }
    const std::string_view name = elf.string(table.sh_link, symbol.st_name);
    if (!name.empty())
      symbols.add(*offset, size, name.substr(0, name.find('@', 1)), path_, rank_of(symbol, name));
  }
}

const Symbols& ProgramFile::symbols() {
  if (symbols_) return *symbols_;
  Symbols& symbols = symbols_.emplace();
  add_symbols(debug_file_.get(), symbols);
  if (symbols.entries().empty()) add_symbols(unchanged_file(), symbols);
  symbols.finish();
  return symbols;
}

const SourceLines& ProgramFile::lines() {
  return lines_ ? *lines_ : lines_.emplace(debug_file_ ? debug_file_.get() : unchanged_file());
}

std::optional<Label> ProgramFile::line_at(std::uint64_t offset) {
  for (const Segment& segment : segments_) {
    if (offset - segment.offset < segment.size)
      return lines().find(offset - segment.offset + segment.address);
  }
  return std::nullopt;
}

Symbols ProgramFile::all_lines() {
  Symbols all;
  lines().for_each([&](std::uint64_t start, std::uint64_t size, int line, std::string_view file) {
    if (const auto offset = offset_of(start)) all.add(*offset, size, std::to_string(line), file, 0);
  });
  all.finish();
  return all;
}

}  // namespace spile::host
