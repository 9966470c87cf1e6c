#include "runtime/host/stacks/source_lines.hpp"
#include "runtime/host/stacks/libdw.hpp"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

namespace spile::host {
namespace {

#define LIBDW(name)                                                                         \
  ([] {                                                                                     \
    static const auto function = reinterpret_cast<decltype(&(name))>(find_in_libdw(#name)); \
    return function;                                                                        \
  }())

int number_of(Dwarf_Line* line) {
  int number = 0;
  LIBDW(dwarf_lineno)(line, &number);
  return number;
}

const char* file_of(Dwarf_Line* line) {
  const char* file = LIBDW(dwarf_linesrc)(line, nullptr, nullptr);
  return file != nullptr ? file : "";
}

Dwarf_Addr address_of(Dwarf_Line* line) {
  Dwarf_Addr address = 0;
  LIBDW(dwarf_lineaddr)(line, &address);
  return address;
}

template <typename Visit>
void for_each_start(Dwarf_Die& die, const Visit& visit) {
  Dwarf_Addr base = 0, start = 0, end = 0;
  for (std::ptrdiff_t next = 0; (next = LIBDW(dwarf_ranges)(&die, next, &base, &start, &end)) > 0;) {
    if (start < end) visit(start);
  }
}

std::vector<Dwarf_Die> children_of(Dwarf_Die& parent) {
  std::vector<Dwarf_Die> children;
  Dwarf_Die child;
  for (int last = LIBDW(dwarf_child)(&parent, &child); last == 0;
       last = LIBDW(dwarf_siblingof)(&child, &child))
    children.push_back(child);
  return children;
}

// The functions of a unit, by where each of their parts starts.
std::map<Dwarf_Addr, Dwarf_Die> functions_of(const Dwarf_Die& unit) {
  std::map<Dwarf_Addr, Dwarf_Die> functions;
  for (std::vector<Dwarf_Die> waiting{unit}; !waiting.empty();) {
    Dwarf_Die parent = waiting.back();
    waiting.pop_back();
    for (Dwarf_Die& child : children_of(parent)) {
      const int tag = LIBDW(dwarf_tag)(&child);
      if (tag == DW_TAG_subprogram)
        for_each_start(child, [&](Dwarf_Addr start) { functions[start] = child; });
      if (tag == DW_TAG_namespace || tag == DW_TAG_structure_type) waiting.push_back(child);
    }
  }
  return functions;
}

// A name in C is its own. The mangled one of other languages has the scopes too.
std::string name_of(Dwarf_Die& function) {
  Dwarf_Attribute attribute;
  const auto text = [&](unsigned name) {
    return LIBDW(dwarf_formstring)(LIBDW(dwarf_attr_integrate)(&function, name, &attribute));
  };
  const char* mangled = text(DW_AT_linkage_name);
  if (mangled != nullptr && readable_name(mangled) != mangled) return readable_name(mangled);
  const char* name = text(DW_AT_name);
  return name != nullptr ? name : "?";
}

}  // namespace

struct SourceLines::Units {
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf;
  std::vector<Dwarf_Die> all;
  std::map<Dwarf_Addr, std::size_t> by_start;                        // clang writes no .debug_aranges
  std::map<std::size_t, std::map<Dwarf_Addr, Dwarf_Die>> functions;  // of the units that were asked about
};

SourceLines::SourceLines(int descriptor)
    : units_(
          std::make_unique<Units>(Units{{LIBDW(dwarf_begin)(descriptor, DWARF_C_READ), LIBDW(dwarf_end)}})) {
  Dwarf_CU* unit = nullptr;
  Dwarf_Die die;
  while (LIBDW(dwarf_get_units)(units_->dwarf.get(), unit, &unit, nullptr, nullptr, &die, nullptr) == 0) {
    for_each_start(die, [&](Dwarf_Addr start) { units_->by_start[start] = units_->all.size(); });
    units_->all.push_back(die);
  }
}

SourceLines::~SourceLines() = default;

std::optional<Label> SourceLines::find(std::uint64_t address) const {
  const auto after = units_->by_start.upper_bound(address);
  if (after == units_->by_start.begin()) return std::nullopt;
  Dwarf_Line* line = LIBDW(dwarf_getsrc_die)(&units_->all[std::prev(after)->second], address);
  if (line == nullptr || number_of(line) == 0) return std::nullopt;
  return Label{address, 1, std::to_string(number_of(line)), file_of(line)};
}

bool SourceLines::are_available() { return has_libdw(); }

std::vector<std::string> SourceLines::inlined_at(std::uint64_t address) const {
  const auto after = units_->by_start.upper_bound(address);
  if (after == units_->by_start.begin()) return {};
  const auto [unit, is_new] = units_->functions.try_emplace(std::prev(after)->second);
  if (is_new) unit->second = functions_of(units_->all[unit->first]);
  const auto next_function = unit->second.upper_bound(address);
  if (next_function == unit->second.begin()) return {};
  std::vector<std::string> names;
  for (Dwarf_Die scope = std::prev(next_function)->second;;) {
    std::vector<Dwarf_Die> children = children_of(scope);
    const auto inner = std::ranges::find_if(
        children, [&](Dwarf_Die& child) { return LIBDW(dwarf_haspc)(&child, address) == 1; });
    if (inner == children.end()) return names;
    scope = *inner;
    if (LIBDW(dwarf_tag)(&scope) == DW_TAG_inlined_subroutine) names.push_back(name_of(scope));
  }
}

void SourceLines::for_each(const Visit& visit) const {
  for (Dwarf_Die& unit : units_->all) {
    Dwarf_Lines* lines = nullptr;
    std::size_t count = 0;
    if (LIBDW(dwarf_getsrclines)(&unit, &lines, &count) != 0) continue;
    for (std::size_t index = 0; index + 1 < count; ++index) {
      Dwarf_Line* line = LIBDW(dwarf_onesrcline)(lines, index);
      const Dwarf_Addr size = address_of(LIBDW(dwarf_onesrcline)(lines, index + 1)) - address_of(line);
      bool is_end = false;
      LIBDW(dwarf_lineendsequence)(line, &is_end);
      if (!is_end && size != 0 && number_of(line) != 0)
        visit(address_of(line), size, number_of(line), file_of(line));
    }
  }
}

}  // namespace spile::host
