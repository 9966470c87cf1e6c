#include "compiler/debuginfo/dwarf/directory.hpp"

#include <dwarf.h>

#include <algorithm>
#include <span>
#include <unordered_set>
#include "platform/base/hash.hpp"

namespace spile::debuginfo::dwarf {
namespace {

constexpr int deepest_scope = 100;  // a damaged file may nest without end

// The stored form is these, sorted.
struct Row {
  std::uint32_t name_hash = 0, unit = 0;
  auto operator<=>(const Row&) const = default;
};

std::size_t mixed(std::size_t hash, std::size_t more) { return hash * 0x9e3779b97f4a7c15 + more; }

struct Walk {
  bool has_scopes;
  std::set<const void*>& imported;
  const NameVisitor& visit;

  void children_of(const Die& parent, std::size_t scope, int depth) const {
    if (depth > deepest_scope) return;
    for (const Die& die : parent.children()) {
      const int tag = die.tag();
      if (tag == DW_TAG_imported_unit) {
        const Die unit = die.reference(DW_AT_import);
        if (imported.insert(unit.id()).second) children_of(unit, scope, depth + 1);
      }
      const bool is_record =
          tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
      const bool is_wanted = is_record || tag == DW_TAG_enumeration_type || tag == DW_TAG_typedef ||
                             tag == DW_TAG_base_type || tag == DW_TAG_variable || tag == DW_TAG_enumerator;
      if (!is_wanted && tag != DW_TAG_namespace) continue;
      const std::string_view name = die.name();
      if (is_wanted && !name.empty()) visit(die, name, scope);
      if (tag == DW_TAG_enumeration_type || tag == DW_TAG_namespace || (has_scopes && is_record))
        children_of(die, mixed(scope, stable_hash(name)), depth + 1);
    }
  }
};

std::string scan(File& file) {
  std::vector<Row> rows;
  std::set<const void*> imported;
  std::unordered_set<std::size_t> seen;
  for (const std::uint32_t unit : file.units()) {
    const Die root = file.unit_entry(unit);
    if (!root || root.tag() == DW_TAG_partial_unit) continue;  // reached through those that import it
    visit_names(root, imported, [&](const Die& die, std::string_view name, std::size_t scope) {
      const std::size_t hash = stable_hash(name);
      const std::size_t kind = die.tag() * 2 + (die.has_own(DW_AT_declaration) ? 1 : 0);
      if (seen.insert(mixed(mixed(scope, hash), kind)).second)
        rows.push_back({static_cast<std::uint32_t>(hash), unit});
    });
  }
  std::sort(rows.begin(), rows.end());
  rows.erase(std::unique(rows.begin(), rows.end()), rows.end());
  return {reinterpret_cast<const char*>(rows.data()), rows.size() * sizeof(Row)};
}

}  // namespace

void visit_names(const Die& unit, std::set<const void*>& imported, const NameVisitor& visit) {
  Walk{!is_c_family(unit) || is_cplusplus(unit), imported, visit}.children_of(unit, 0, 0);
}

Directory::Directory(File& file) : bytes_(file.cached("names-1", [&] { return scan(file); })) {}

std::vector<std::uint32_t> Directory::units_with(std::string_view name) const {
  const std::span rows(reinterpret_cast<const Row*>(bytes_.data()), bytes_.view().size() / sizeof(Row));
  const auto hash = static_cast<std::uint32_t>(stable_hash(name));
  std::vector<std::uint32_t> units;
  for (auto row = std::lower_bound(rows.begin(), rows.end(), Row{hash});
       row != rows.end() && row->name_hash == hash; ++row)
    units.push_back(row->unit);
  return units;
}

}  // namespace spile::debuginfo::dwarf
