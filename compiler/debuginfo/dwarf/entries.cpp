#include "compiler/debuginfo/dwarf/entries.hpp"

#include <dwarf.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <tuple>
#include <utility>
#include "platform/base/cache.hpp"
#include "platform/base/files.hpp"

namespace spile::debuginfo::dwarf {
namespace {

std::string joined(std::string_view folder, std::string_view name) {
  while (name.starts_with("./")) name.remove_prefix(2);
  if (name.starts_with('/') || folder.empty() || folder == ".") return std::string(name);
  std::string path = joined({}, folder);
  if (!path.ends_with('/')) path += '/';
  return path += name;
}

std::string_view from(std::string_view section, std::uint64_t offset) {
  return section.substr(std::min<std::uint64_t>(offset, section.size()));
}

// The file names in a line table's header. libdw would decode and keep the whole table to give them, which
// over a kernel takes seconds.
class LineHeader {
 public:
  LineHeader(std::string_view table, std::string_view line_strings, std::string_view strings)
      : reader_(table), line_strings_(line_strings), strings_(strings) {}

  std::optional<std::vector<std::string>> file_names(std::string_view unit_folder) {
    if (reader_.fixed(4) == UINT32_MAX) return {};  // 64-bit DWARF
    const std::uint64_t version = reader_.fixed(2);
    if (version < 2 || version > 5) return {};
    // Past the sizes of addresses and of the header, and the parameters of the line program.
    reader_.take((version >= 5 ? 2 : 0) + 4 + (version >= 4 ? 5 : 4));
    reader_.take(reader_.fixed(1) - 1);

    std::vector<Item> folders = {{unit_folder}};
    std::vector<Item> files(1);
    if (version >= 5) {
      folders = described_list();
      files = described_list();
    } else {
      for (std::string_view name; !(name = reader_.string()).empty();) folders.push_back({name});
      for (std::string_view name; !(name = reader_.string()).empty();) {
        files.push_back({name, reader_.leb128()});
        reader_.leb128();  // time
        reader_.leb128();  // size
      }
    }
    if (reader_.failed()) return {};
    std::vector<std::string> names;
    names.reserve(files.size());
    for (const Item& file : files) {
      names.push_back(joined(file.folder < folders.size() ? folders[file.folder].name : "", file.name));
    }
    return names;
  }

 private:
  struct Item {
    std::string_view name;
    std::uint64_t folder = 0;
  };

  std::vector<Item> described_list() {
    std::vector<std::pair<std::uint64_t, std::uint64_t>> fields(reader_.fixed(1));
    for (auto& [content, form] : fields) {
      content = reader_.leb128();
      form = reader_.leb128();
    }
    std::vector<Item> items;
    for (std::uint64_t left = reader_.leb128(); left > 0 && !fields.empty() && !reader_.failed(); --left) {
      Item& item = items.emplace_back();
      for (const auto& [content, form] : fields) {
        const Item field = read_field(form);
        if (content == DW_LNCT_path) item.name = field.name;
        if (content == DW_LNCT_directory_index) item.folder = field.folder;
      }
    }
    return items;
  }

  Item read_field(std::uint64_t form) {
    switch (form) {
      case DW_FORM_string: return {reader_.string()};
      case DW_FORM_line_strp: return {Reader(from(line_strings_, reader_.fixed(4))).string()};
      case DW_FORM_strp: return {Reader(from(strings_, reader_.fixed(4))).string()};
      case DW_FORM_udata: return {{}, reader_.leb128()};
      case DW_FORM_data1: return {{}, reader_.fixed(1)};
      case DW_FORM_data2: return {{}, reader_.fixed(2)};
      case DW_FORM_data16: return {reader_.take(16)};
      default: return {reader_.take(UINT64_MAX)};  // fails, which leaves the table to libdw
    }
  }

  Reader reader_;
  std::string_view line_strings_, strings_;
};

}  // namespace

std::string_view Reader::take(std::uint64_t size) {
  if (size > rest_.size()) {
    failed_ = true;
    return rest_ = {};
  }
  const std::string_view taken = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return taken;
}

std::uint64_t Reader::fixed(unsigned size) {
  std::uint64_t value = 0;
  take(size).copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

std::uint64_t Reader::leb128() {
  std::uint64_t value = 0;
  for (unsigned shift = 0;; shift += 7) {
    const std::uint64_t byte = fixed(1);
    if (shift < 64) value |= (byte & 0x7f) << shift;
    if (byte < 0x80) return value;
  }
}

std::string_view Reader::string() {
  const std::string_view text = take(rest_.find('\0'));
  take(1);
  return text;
}

std::string_view Die::name() const { return string(DW_AT_name); }

std::optional<Dwarf_Attribute> Die::attribute(unsigned name) const {
  Dwarf_Attribute found;
  if (!*this || dwarf_attr_integrate(&raw_, name, &found) == nullptr) return {};
  return found;
}

std::optional<std::uint64_t> Die::number(unsigned name) const {
  std::optional<Dwarf_Attribute> found = attribute(name);
  Dwarf_Word value = 0;
  if (!found || dwarf_formudata(&*found, &value) != 0) return {};
  return value;
}

std::string_view Die::string(unsigned name) const {
  std::optional<Dwarf_Attribute> found = attribute(name);
  const char* text = found ? dwarf_formstring(&*found) : nullptr;
  return text != nullptr ? text : "";
}

bool Die::flag(unsigned name) const {
  std::optional<Dwarf_Attribute> found = attribute(name);
  bool value = false;
  return found && dwarf_formflag(&*found, &value) == 0 && value;
}

Die Die::reference(unsigned name) const {
  std::optional<Dwarf_Attribute> found = attribute(name);
  Dwarf_Die target;
  return found && dwarf_formref_die(&*found, &target) != nullptr ? Die(target) : Die();
}

Die Die::origin() const {
  constexpr int longest_chain = 16;  // damaged files have cycles
  Die die = *this;
  for (int i = 0; i < longest_chain && die.has_own(DW_AT_abstract_origin); ++i) {
    const Die next = die.reference(DW_AT_abstract_origin);
    if (next) die = next;
  }
  return die;
}

Die Die::unit() const {
  Dwarf_Die unit;
  return *this && dwarf_diecu(&raw_, &unit, nullptr, nullptr) != nullptr ? Die(unit) : Die();
}

std::vector<Die> Die::children() const {
  std::vector<Die> children;
  Dwarf_Die child;
  for (int end = *this ? dwarf_child(&raw_, &child) : 1; end == 0; end = dwarf_siblingof(&child, &child)) {
    children.emplace_back(child);
  }
  return children;
}

std::vector<Range> Die::ranges() const {
  std::vector<Range> ranges;
  Dwarf_Addr base = 0, start = 0, end = 0;
  for (std::ptrdiff_t at = 0; *this && (at = dwarf_ranges(&raw_, at, &base, &start, &end)) > 0;) {
    ranges.push_back({start, end});
  }
  return ranges;
}

std::optional<Address> Die::entry() const {
  Dwarf_Attribute found;
  Dwarf_Addr address = 0;
  const bool has_entry = dwarf_attr(&raw_, DW_AT_entry_pc, &found) != nullptr;
  if (has_entry && dwarf_formaddr(&found, &address) == 0) return address;
  Dwarf_Word offset = 0;
  if (has_entry) dwarf_formudata(&found, &offset);
  if (has_own(DW_AT_low_pc) && dwarf_lowpc(&raw_, &address) == 0) return address + offset;
  // Compilers list the range with the entry first, though the cold part may lie at a lower address.
  Dwarf_Addr base = 0, end = 0;
  if (has_own(DW_AT_ranges) && dwarf_ranges(&raw_, 0, &base, &address, &end) > 0) return address + offset;
  return {};
}

bool is_cplusplus(const Die& unit) {
  constexpr std::uint64_t cplusplus_17 = 0x2a, cplusplus_20 = 0x2b;
  const std::uint64_t language = unit.number(DW_AT_language).value_or(0);
  return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
         language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14 ||
         language == cplusplus_17 || language == cplusplus_20;
}

bool is_c_family(const Die& unit) {
  constexpr std::uint64_t c_17 = 0x2c;
  const std::uint64_t language = unit.number(DW_AT_language).value_or(0);
  return language == DW_LANG_C || language == DW_LANG_C89 || language == DW_LANG_C99 ||
         language == DW_LANG_C11 || language == c_17 || is_cplusplus(unit);
}

File::File(const ElfFile& elf, const ElfFile* supplement) : elf_(elf) {
  // Asking for a section unpacks it, also where libdw could not.
  for (const ElfFile* file : {&elf, supplement}) {
    for (const ElfFile::Header& section : file != nullptr ? file->sections() : std::vector<ElfFile::Header>())
      if (section.name.starts_with(".debug_")) std::ignore = file->contents(&section);
  }
  handle_.reset(dwarf_begin_elf(elf.handle(), DWARF_C_READ, nullptr));
  if (!handle_)
    throw std::runtime_error("cannot read the DWARF in '" + elf.path() + "': " + dwarf_errmsg(-1));
  if (supplement != nullptr) {
    supplement_.reset(dwarf_begin_elf(supplement->handle(), DWARF_C_READ, nullptr));
    dwarf_setalt(handle(), supplement_.get());
  }
  lines_ = elf.contents(".debug_line");
  line_strings_ = elf.contents(".debug_line_str");
  strings_ = elf.contents(".debug_str");
}

const std::vector<std::uint32_t>& File::units() {
  if (!units_.empty()) return units_;
  std::size_t header_size = 0;
  for (Dwarf_Off at = 0, next = 0;
       dwarf_nextcu(handle(), at, &next, &header_size, nullptr, nullptr, nullptr) == 0; at = next) {
    units_.push_back(at + header_size);
  }
  return units_;
}

// libdw's own lookup would open every unit, which takes longer than all else for one kernel function.
void File::read_address_table() {
  for (Reader table(elf_.contents(".debug_aranges")); !table.failed();) {
    Reader set(table.take(table.fixed(4)));
    set.take(2);  // version
    const Dwarf_Off header = set.fixed(4);
    const unsigned width = set.fixed(1);
    set.take(1 + 4);  // segment size, padding
    while (width != 0 && !set.failed()) {
      const Address start = set.fixed(width);
      add_code({start, start + set.fixed(width)}, header);
    }
  }
}

void File::add_code(Range range, Dwarf_Off header) {
  if (range.start != 0 && range.start < range.end) code_.emplace(range.end, std::pair(range.start, header));
}

std::optional<std::uint32_t> File::unit_at(Address address) {
  if (code_.empty()) read_address_table();
  auto next = code_.upper_bound(address);
  const auto is_found = [&] { return next != code_.end() && next->second.first <= address; };
  if (!is_found() && !std::exchange(has_asked_units_, true)) {  // clang writes no such table
    for (const std::uint32_t unit : units()) {
      Dwarf_Die raw;
      if (dwarf_offdie(handle(), unit, &raw) == nullptr) continue;
      for (const Range& range : Die(raw).ranges()) add_code(range, unit - dwarf_cuoffset(&raw));
    }
    next = code_.upper_bound(address);
  }
  if (!is_found()) return {};
  const Dwarf_Off header = next->second.second;
  Dwarf_Off following = 0;
  std::size_t size = 0;
  if (dwarf_nextcu(handle(), header, &following, &size, nullptr, nullptr, nullptr) != 0) return {};
  return header + size;
}

Die File::unit_entry(std::uint32_t unit) {
  Dwarf_Die own, split{};
  if (dwarf_offdie(handle(), unit, &own) == nullptr) return {};
  std::uint8_t type = 0;
  dwarf_cu_info(own.cu, nullptr, &type, nullptr, &split, nullptr, nullptr, nullptr);
  return Die(type == DW_UT_skeleton && split.addr != nullptr ? split : own);
}

Bytes File::cached(std::string_view format, const std::function<std::string()>& scan) {
  constexpr std::uint64_t bytes_worth_caching = 2 << 20;
  const std::uint64_t size = elf_.contents(".debug_info").size();
  const std::string build_id = elf_.build_id();
  if (build_id.empty() || size < bytes_worth_caching) return Bytes(scan());
  // dwz rewrites DWARF and keeps the build id, so the size tells the two apart.
  const CacheEntry entry(format, fmt::format("{} {}", build_id, size));
  if (std::optional<Bytes> bytes = entry.read()) return *bytes;
  std::string bytes = scan();
  const auto lacks_its_dwo = [&](std::uint32_t unit) {
    const Die root = unit_entry(unit);
    return root && (root.has_own(DW_AT_dwo_name) || root.has_own(DW_AT_GNU_dwo_name)) &&
           dwarf_cu_getdwarf(root.raw()->cu) == handle();
  };
  if (std::none_of(units().begin(), units().end(), lacks_its_dwo)) entry.write(bytes);
  return Bytes(std::move(bytes));
}

Die File::entry_at(std::uint32_t unit, std::uint64_t offset) {
  const Die root = unit_entry(unit);
  Dwarf_Die raw;
  return root && dwarf_offdie(dwarf_cu_getdwarf(root.raw()->cu), offset, &raw) != nullptr ? Die(raw) : Die();
}

std::vector<Die> File::ancestors(const Die& die) {
  const auto [top, is_new] = top_level_.try_emplace(die.raw()->cu);
  if (is_new) top->second = die.unit().children();
  std::vector<Die> chain;
  std::vector<Die> inner;
  for (const std::vector<Die>* level = &top->second;; level = &inner) {
    const auto after = std::upper_bound(level->begin(), level->end(), die,
                                        [](const Die& a, const Die& b) { return a.id() < b.id(); });
    if (after == level->begin() || after[-1] == die) return chain;
    chain.insert(chain.begin(), after[-1]);
    inner = chain.front().children();
  }
}

const std::vector<std::string>& File::file_names(const Die& die) {
  const auto [slot, is_new] = file_names_.try_emplace(die.raw()->cu);
  std::vector<std::string>& names = slot->second;
  if (!is_new) return names;

  // A split unit's own table may be missing or partial; its numbers are those of the skeleton's.
  Die unit = die.unit();
  std::uint8_t type = 0;
  Dwarf_Die skeleton{};
  dwarf_cu_info(die.raw()->cu, nullptr, &type, nullptr, &skeleton, nullptr, nullptr, nullptr);
  if (type == DW_UT_split_compile && skeleton.addr != nullptr) unit = Die(skeleton);

  const std::string_view folder = unit.string(DW_AT_comp_dir);
  const std::optional<std::uint64_t> offset = unit.number(DW_AT_stmt_list);
  if (offset && dwarf_cu_getdwarf(unit.raw()->cu) == handle()) {
    names = LineHeader(from(lines_, *offset), line_strings_, strings_).file_names(folder).value_or(names);
  }
  Dwarf_Files* files = nullptr;
  std::size_t count = 0;
  if (names.empty() && unit && dwarf_getsrcfiles(unit.raw(), &files, &count) == 0) {
    for (std::size_t i = 0; i < count; ++i)
      names.push_back(joined({}, dwarf_filesrc(files, i, nullptr, nullptr)));
  }
  if (folder.starts_with('/')) {
    for (std::string& name : names) name = joined(folder, name);
  }
  return names;
}

}  // namespace spile::debuginfo::dwarf
