#include "runtime/host/stacks/program_file.hpp"

#include <elf.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include <algorithm>
#include <string_view>

#include "platform/system/debug_files.hpp"
#include "runtime/host/stacks/call_frames.hpp"
#include "runtime/host/stacks/go_tables.hpp"
#include "runtime/host/stacks/runtimes.hpp"

namespace spile::host {
namespace {

std::pair<std::int64_t, std::int64_t> version_of(int descriptor) {
  struct stat status{};
  fstat(descriptor, &status);
  return {status.st_size, status.st_mtim.tv_sec};
}

// Of a function's names, the one that programs call it by has the lowest rank. The worst fault weighs most.
std::uint32_t rank_of(const Symbol& symbol) {
  const std::uint32_t underscores = std::min<std::size_t>(symbol.name.find_first_not_of('_'), 3);
  return (symbol.size == 0 ? 16 : 0) + (symbol.is_global ? 0 : 8) + 2 * underscores +
         (symbol.is_weak ? 1 : 0);
}

}  // namespace

ProgramFile::ProgramFile(std::string path, Descriptor file, const std::string& root)
    : path_(std::move(path)), file_(std::move(file)), version_(version_of(file_.get())) {
  const std::unique_ptr<ElfFile> elf = ElfFile::try_read(file_, root + path_);
  if (!elf) return;
  segments_ = elf->segments();
  std::erase_if(segments_, [](const ElfFile::Segment& segment) { return segment.type != PT_LOAD; });
  constexpr auto naming = DebugFileSearch::Purpose::naming;
  std::unique_ptr<ElfFile> debug = DebugFileSearch(root, naming).for_file(*elf);
  if (!debug && !root.empty()) debug = DebugFileSearch("", naming).by_build_id(elf->build_id());
  has_dwarf_ = (debug ? debug : elf)->has_dwarf();
  if (debug) debug_file_ = open_regular_file(path_of(debug->descriptor()));
}

std::unique_ptr<ProgramFile> ProgramFile::of_vdso() {
  const auto* image = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR));
  const std::size_t size = image == nullptr ? 0 : image->e_shoff + image->e_shnum * sizeof(Elf64_Shdr);
  return std::make_unique<ProgramFile>("[vdso]", memory_file({reinterpret_cast<const char*>(image), size}),
                                       "");
}

bool ProgramFile::is_unchanged() const { return version_of(file_.get()) == version_; }

// The file is read anew for each job, so that its sections do not stay in memory.
std::unique_ptr<ElfFile> ProgramFile::read() const {
  return is_unchanged() ? ElfFile::try_read(file_) : nullptr;
}

std::optional<std::uint64_t> ProgramFile::offset_of(std::uint64_t address) const {
  for (const ElfFile::Segment& segment : segments_) {
    if (address - segment.address <= segment.size) return address - segment.address + segment.offset;
  }
  return std::nullopt;
}

std::vector<spile_range> ProgramFile::unwind_rules() const {
  const std::unique_ptr<ElfFile> elf = read();
  if (!elf || !elf->is_64_bit()) return {};
  std::vector<RuleRow> rows;
  if (const ElfFile::Header* loaded = elf->find(".eh_frame"))
    rows = read_call_frames(elf->contents(loaded), loaded->address, FrameSection::eh_frame);
  // Go, and C built without unwind tables, describe their own code only here.
  const std::vector<RuleRow> others =
      read_call_frames(elf->contents(".debug_frame"), 0, FrameSection::debug_frame);
  if (!others.empty()) rows = merge_rows(rows, others);
  if (const std::vector<RuleRow> known = undescribed_frames(*elf); !known.empty())
    rows = merge_rows(known, rows);
  std::vector<spile_range> rules;
  rules.reserve(rows.size());
  for (const RuleRow& row : rows) {
    const std::uint64_t offset = offset_of(row.address).value_or(UINT64_MAX);
    if (offset <= UINT32_MAX && (rules.empty() || offset > rules.back().start))
      rules.push_back({static_cast<unsigned>(offset), row.rule});
  }
  return rules;
}

std::optional<spile_runtime> ProgramFile::runtime() const {
  const std::unique_ptr<ElfFile> elf = read();
  return elf ? describe_runtime(*elf) : std::nullopt;
}

void ProgramFile::add_symbols(const ElfFile& elf, Symbols& symbols) const {
  for_each_go_function(elf, [&](std::uint64_t start, std::uint64_t size, std::string_view name) {
    if (const auto offset = offset_of(start)) symbols.add(*offset, size, name, path_, UINT32_MAX);
  });
  for (const Symbol& symbol : elf.symbols()) {
    const std::optional<std::uint64_t> offset = offset_of(symbol.address);
    if (!offset || symbol.section >= elf.sections().size() ||
        symbol.kind == Symbol::Kind::thread_local_object)
      continue;
    std::uint64_t size = symbol.size;
    if (size == 0) {
      // Functions in assembly may have no size. A local label would hide the function that it lies in.
      const ElfFile::Header& home = elf.sections()[symbol.section];
      const bool is_label =
          symbol.kind == Symbol::Kind::other && !symbol.is_global && !symbol.name.ends_with("_start");
      if (!home.is_code || is_label) continue;
      size = home.address + home.size - symbol.address;
    }
    symbols.add(*offset, size, symbol.name, path_, rank_of(symbol));
  }
}

const Symbols& ProgramFile::symbols() {
  if (symbols_) return *symbols_;
  Symbols& symbols = symbols_.emplace();
  if (const auto debug = ElfFile::try_read(debug_file_)) add_symbols(*debug, symbols);
  if (const auto own = symbols.entries().empty() ? read() : nullptr) add_symbols(*own, symbols);
  symbols.finish();
  return symbols;
}

const SourceLines& ProgramFile::lines() {
  return lines_ ? *lines_
                : lines_.emplace(debug_file_      ? debug_file_.get()
                                 : is_unchanged() ? file_.get()
                                                  : -1);
}

std::optional<std::uint64_t> ProgramFile::address_of(std::uint64_t offset) const {
  for (const ElfFile::Segment& segment : segments_) {
    if (offset - segment.offset < segment.size) return offset - segment.offset + segment.address;
  }
  return std::nullopt;
}

std::optional<Label> ProgramFile::line_at(std::uint64_t offset) {
  if (!has_dwarf_) return (go_lines_ ? *go_lines_ : go_lines_.emplace(all_lines())).find(offset);
  const std::optional<std::uint64_t> address = address_of(offset);
  return address ? lines().find(*address) : std::nullopt;
}

Symbols ProgramFile::all_lines() {
  Symbols all;
  const auto add = [&](std::uint64_t start, std::uint64_t size, int line, std::string_view file) {
    if (const auto offset = offset_of(start)) all.add(*offset, size, std::to_string(line), file, 0);
  };
  if (has_dwarf_) {
    lines().for_each(add);
  } else if (const std::unique_ptr<ElfFile> elf = read()) {
    for_each_go_line(*elf, add);
  }
  all.finish();
  return all;
}

const std::vector<std::string>& ProgramFile::inlined_at(std::uint64_t offset) {
  const auto [entry, is_new] = inlined_.try_emplace(offset);
  const std::optional<std::uint64_t> address = address_of(offset);
  if (is_new && address && has_dwarf_ && SourceLines::are_available())
    entry->second = lines().inlined_at(*address);
  return entry->second;
}

std::optional<std::uint64_t> ProgramFile::function_start(std::uint64_t offset) {
  if (!function_bounds_) {
    function_bounds_.emplace();
    const std::unique_ptr<ElfFile> elf = read();
    const ElfFile::Header* frames = elf && elf->is_64_bit() ? elf->find(".eh_frame") : nullptr;
    if (frames != nullptr) function_bounds_ = function_bounds(elf->contents(frames), frames->address);
  }
  const std::uint64_t address = address_of(offset).value_or(0);
  const auto after = function_bounds_->upper_bound(address);
  if (after == function_bounds_->begin() || address >= std::prev(after)->second) return std::nullopt;
  return offset_of(std::prev(after)->first);
}

}  // namespace spile::host
