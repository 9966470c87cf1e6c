#include "compiler/debuginfo/dwarf/index.hpp"

#include <dwarf.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <deque>
#include <thread>

#include "platform/base/files.hpp"
#include "platform/base/progress.hpp"
#include "platform/base/text.hpp"

namespace spile::debuginfo::dwarf {
namespace {

constexpr std::uint64_t bytes_per_thread = 16 << 20;
constexpr unsigned most_threads = 8;

// The stored form is this, the copies, the definitions, the globals, and the strings.
struct Counts {
  std::uint64_t copies = 0, definitions = 0, globals = 0;
};

class Tables {
 public:
  Tables() { intern(std::string_view()); }

  std::vector<Index::Copy> copies;
  std::vector<Index::Global> globals;

  Index::Text intern(std::string_view text) {
    if (const auto known = texts_.find(text); known != texts_.end()) return known->second;
    const Index::Text offset = strings_.size();
    strings_.append(text).push_back(0);
    texts_.emplace(text, offset);
    return offset;
  }

  std::uint32_t intern(const Index::Definition& definition) {
    const Key key = {definition.name, definition.linkage_name, definition.file, definition.line};
    const auto [slot, is_new] = definition_ids_.try_emplace(key, definitions_.size());
    if (is_new) definitions_.push_back(definition);
    return slot->second;
  }

  [[nodiscard]] const Index::Definition& definition(std::uint32_t id) const { return definitions_[id]; }

  void absorb(const Tables& other) {
    std::unordered_map<Index::Text, Index::Text> texts;
    for (const auto& [text, offset] : other.texts_) texts[offset] = intern(text);
    std::vector<std::uint32_t> ids;
    ids.reserve(other.definitions_.size());
    for (const Index::Definition& each : other.definitions_) {
      ids.push_back(intern({texts[each.name], texts[each.linkage_name], texts[each.file], each.line}));
    }
    for (Index::Copy copy : other.copies) {
      copy.definition = ids[copy.definition];
      copy.call_file = texts[copy.call_file];
      copies.push_back(copy);
    }
    for (const Index::Global& global : other.globals)
      globals.push_back({texts[global.name], global.unit, global.die});
  }

  std::string stored() {
    std::sort(copies.begin(), copies.end(), [](const Index::Copy& a, const Index::Copy& b) {
      return std::tie(a.definition, a.unit, a.die) < std::tie(b.definition, b.unit, b.die);
    });
    std::sort(globals.begin(), globals.end(), [](const Index::Global& a, const Index::Global& b) {
      return std::tie(a.unit, a.die) < std::tie(b.unit, b.die);
    });
    for (std::size_t i = copies.size(); i-- > 0;) {
      Index::Definition& definition = definitions_[copies[i].definition];
      definition.first_copy = i;
      ++definition.copy_count;
    }
    std::string bytes;
    const auto append = [&](const auto& items) {
      bytes.append(reinterpret_cast<const char*>(items.data()), items.size() * sizeof items[0]);
    };
    append(std::array{Counts{copies.size(), definitions_.size(), globals.size()}});
    append(copies);
    append(definitions_);
    append(globals);
    return bytes += strings_;
  }

 private:
  using Key = std::array<std::uint32_t, 4>;
  struct Hash {
    using is_transparent = void;
    std::size_t operator()(std::string_view text) const { return std::hash<std::string_view>()(text); }
    std::size_t operator()(const Key& key) const {
      return (*this)(std::string_view(reinterpret_cast<const char*>(key.data()), sizeof key));
    }
  };

  std::string strings_;
  std::vector<Index::Definition> definitions_;
  std::unordered_map<std::string, Index::Text, Hash, std::equal_to<>> texts_;
  std::unordered_map<Key, std::uint32_t, Hash> definition_ids_;
};

class Scanner {
 public:
  Scanner(File& file, Tables& tables) : file_(file), tables_(tables) {}

  void scan(std::uint32_t unit) {
    const Die root = file_.unit_entry(unit);
    if (!root || root.tag() != DW_TAG_compile_unit) return;
    unit_ = unit;
    nests_functions_in_types_ = !is_c_family(root) || is_cplusplus(root);
    definitions_.clear();
    files_.clear();
    visit_children(*root.raw(), outside, 0);
  }

 private:
  static constexpr std::uint32_t outside = UINT32_MAX;
  static constexpr int deepest = 1000;

  void visit_children(Dwarf_Die& parent, std::uint32_t function, int depth) {
    Dwarf_Die child;
    if (depth > deepest) return;
    for (int end = dwarf_child(&parent, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
      visit(child, function, depth + 1);
    }
  }

  void visit(Dwarf_Die& raw, std::uint32_t function, int depth) {
    switch (dwarf_tag(&raw)) {
      case DW_TAG_inlined_subroutine:
        if (function != outside) visit_children(raw, add_inlined(Die(raw), function), depth);
        break;
      case DW_TAG_subprogram:
        function = add_function(Die(raw));
        if (function != outside || nests_functions_in_types_) visit_children(raw, function, depth);
        break;
      case DW_TAG_class_type:
      case DW_TAG_structure_type:
      case DW_TAG_union_type:
        if (nests_functions_in_types_) visit_children(raw, outside, depth);
        break;
      case DW_TAG_namespace:
      case DW_TAG_module:
      case DW_TAG_lexical_block:
      case DW_TAG_try_block:
      case DW_TAG_catch_block: visit_children(raw, function, depth); break;
      case DW_TAG_variable:
        if (function == outside) add_global(Die(raw));
        break;
      default: break;
    }
  }

  std::uint32_t add_function(const Die& die) {
    if (!die.has_own(DW_AT_low_pc) && !die.has_own(DW_AT_ranges)) return outside;
    const Address entry = die.entry().value_or(0);
    const ElfFile::Header* section = file_.elf().section_at(entry);
    if (section == nullptr || !section->is_code) return outside;  // the linker discarded it
    const std::uint32_t definition = definition_of(die);
    tables_.copies.push_back({.entry = entry,
                              .definition = definition,
                              .unit = unit_,
                              .die = offset_of(die),
                              .flags = die.flag(DW_AT_external) ? Index::Copy::external : 0U});
    return definition;
  }

  std::uint32_t add_inlined(const Die& die, std::uint32_t enclosing) {
    const std::uint32_t definition = definition_of(die.reference(DW_AT_abstract_origin));
    const std::optional<Address> entry = die.entry();
    if (!entry) return definition;
    Index::Copy copy{*entry,
                     definition,
                     unit_,
                     offset_of(die),
                     file_of(die, DW_AT_call_file),
                     static_cast<std::uint32_t>(die.number(DW_AT_call_line).value_or(0)),
                     Index::Copy::inlined};
    // GCC splits a function and may inline the rest back into it, "called" from the definition's own line.
    const Index::Definition& own = tables_.definition(definition);
    if (definition == enclosing && (copy.call_line == 0 || is_called_from_its_name(die, copy, own))) {
      copy.flags |= Index::Copy::fragment;
    }
    tables_.copies.push_back(copy);
    return definition;
  }

  static bool is_called_from_its_name(const Die& die, const Index::Copy& copy, const Index::Definition& own) {
    return copy.call_line == own.line && copy.call_file == own.file &&
           die.number(DW_AT_call_column) == die.number(DW_AT_decl_column);
  }

  void add_global(const Die& die) {
    if (!die.has_own(DW_AT_location) && !die.has_own(DW_AT_const_value)) return;
    tables_.globals.push_back({tables_.intern(die.name()), unit_, offset_of(die)});
  }

  std::uint32_t definition_of(const Die& die) {
    const auto [slot, is_new] = definitions_.try_emplace(die.id());
    if (!is_new) return slot->second;
    return slot->second = tables_.intern({
               .name = tables_.intern(die.name()),
               .linkage_name = nests_functions_in_types_ ? tables_.intern(die.string(DW_AT_linkage_name)) : 0,
               .file = file_of(die, DW_AT_decl_file),
               .line = static_cast<std::uint32_t>(die.number(DW_AT_decl_line).value_or(0)),
           });
  }

  // The number belongs to the unit that holds the attribute, which after dwz or LTO is another one.
  Index::Text file_of(const Die& die, unsigned name) {
    std::optional<Dwarf_Attribute> attribute = die.attribute(name);
    Dwarf_Word number = 0;
    if (!attribute || dwarf_formudata(&*attribute, &number) != 0) return 0;
    std::vector<Index::Text>& known = files_[attribute->cu];
    if (number < known.size() && known[number] != 0) return known[number];
    Dwarf_Die unit;
    dwarf_cu_die(attribute->cu, &unit, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
    const std::vector<std::string>& names = file_.file_names(Die(unit));
    if (number >= names.size()) return 0;
    known.resize(names.size());
    return known[number] = tables_.intern(names[number]);
  }

  static std::uint32_t offset_of(const Die& die) { return dwarf_dieoffset(die.raw()); }

  File& file_;
  Tables& tables_;
  std::uint32_t unit_ = 0;
  bool nests_functions_in_types_ = false;
  std::unordered_map<const void*, std::uint32_t> definitions_;
  std::unordered_map<const Dwarf_CU*, std::vector<Index::Text>> files_;
};

std::string scan_all(File& file, std::uint64_t size) {
  const std::vector<std::uint32_t>& units = file.units();
  std::atomic<std::size_t> next = 0;
  Progress progress("indexing " + file.elf().path());
  const auto work = [&](File& own, Tables& tables) {
    Scanner scanner(own, tables);
    for (std::size_t i = 0; (i = next++) < units.size(); own.forget_file_names()) {
      progress.advance(i, units.size());
      scanner.scan(units[i]);
    }
  };
  // The threads' handles would share the supplement's, which is not safe.
  const std::size_t thread_count = file.has_supplement()
                                       ? 1
                                       : std::min<std::size_t>({std::thread::hardware_concurrency(),
                                                                most_threads, size / bytes_per_thread});
  std::deque<File> files;
  std::deque<Tables> tables(1);
  for (std::size_t i = 1; i < thread_count; ++i) files.emplace_back(file.elf(), nullptr);
  {
    std::vector<std::jthread> helpers;
    helpers.reserve(files.size());
    for (File& own : files) helpers.emplace_back(work, std::ref(own), std::ref(tables.emplace_back()));
    work(file, tables.front());
  }
  for (std::size_t i = 1; i < tables.size(); ++i) tables.front().absorb(tables[i]);
  return tables.front().stored();
}

}  // namespace

Index::Index(Bytes bytes) : bytes_(std::move(bytes)) {
  Counts counts;
  std::memcpy(&counts, bytes_.data(), sizeof counts);
  copies_ = {reinterpret_cast<const Copy*>(bytes_.data() + sizeof counts), counts.copies};
  definitions_ = {reinterpret_cast<const Definition*>(copies_.data() + counts.copies), counts.definitions};
  globals_ = {reinterpret_cast<const Global*>(definitions_.data() + counts.definitions), counts.globals};
  strings_ = reinterpret_cast<const char*>(globals_.data() + counts.globals);
}

Index Index::of_unit(File& file, std::uint32_t unit) {
  Tables tables;
  Scanner(file, tables).scan(unit);
  return Index(Bytes(tables.stored()));
}

Index Index::of_file(File& file) {
  const std::uint64_t size = file.elf().contents(".debug_info").size();
  return Index(file.cached("index-1", [&] { return scan_all(file, size); }));
}

std::vector<const Index::Definition*> Index::find(const std::string& name, const std::string& file) const {
  const bool is_mangled = name.starts_with("_Z");
  const std::size_t literal = std::strcspn(name.c_str(), "*?[\\");
  std::unordered_map<Text, bool> file_matches;
  std::vector<const Definition*> found;
  for (const Definition& definition : definitions_) {
    const char* own = strings_ + (is_mangled ? definition.linkage_name : definition.name);
    if (*own == 0 || definition.copy_count == 0) continue;
    if (std::strncmp(own, name.c_str(), literal) != 0 || !matches(name, own)) continue;
    if (!file.empty()) {
      const auto [verdict, is_new] = file_matches.try_emplace(definition.file);
      if (is_new) verdict->second = matches_path(file, text(definition.file));
      if (!verdict->second) continue;
    }
    found.push_back(&definition);
  }
  return found;
}

}  // namespace spile::debuginfo::dwarf
