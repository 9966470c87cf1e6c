// Finds the copies of functions, their lines, labels and callees.
#include <dwarf.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "compiler/debuginfo/model/names.hpp"
#include "compiler/debuginfo/parts.hpp"
#include "platform/base/text.hpp"

namespace spile::debuginfo {
namespace {

using dwarf::Die;
using dwarf::Index;

// Compilers name what they derive from a function by adding suffixes, as in "f.part.0.constprop.0".
void classify_by_suffix(Function& function) {
  const std::string_view suffixes =
      function.symbol.substr(std::min(function.symbol.find('.', 1), function.symbol.size()));
  for (const std::string_view suffix : split(suffixes, ".")) {
    if (suffix == "part" || suffix == "cold") function.is_fragment = true;
    const bool only_renames = suffix == "llvm" || suffix == "lto_priv" || suffix == "localalias" ||
                              suffix == "__uniq" || (suffix[0] >= '0' && suffix[0] <= '9');
    if (!only_renames) function.is_clone = true;
  }
}

Function function_of(const Symbol& symbol) {
  Function function{.name = source_name(symbol.name),
                    .symbol = symbol.name,
                    .entry = symbol.address,
                    .is_external = symbol.is_global,
                    .is_indirect = symbol.kind == Symbol::Kind::indirect_function};
  classify_by_suffix(function);
  return function;
}

// Without LTO, an external function that a .c file defines can be inlined only in that file's unit. A static
// one may have namesakes elsewhere that left no symbol.
const Index& index_for(Binary::Parts& parts, const FunctionQuery& query) {
  const std::string& name = query.name;
  DebugParts& debug = *parts.debug();
  if (parts.kind != Binary::Kind::kernel || has_wildcard(name)) return debug.whole_index();
  const std::vector<Symbol> symbols = parts.symbols().functions(name);
  const auto external = std::find_if(symbols.begin(), symbols.end(),
                                     [&](const Symbol& s) { return s.is_global || query.may_skip_inlined; });
  const auto unit = external != symbols.end() ? debug.file.unit_at(external->address) : std::nullopt;
  const auto is_in_unit = [&](const Symbol& symbol) { return debug.file.unit_at(symbol.address) == unit; };
  if (!unit || !std::all_of(symbols.begin(), symbols.end(), is_in_unit)) return debug.whole_index();
  if (query.may_skip_inlined) return debug.unit_index(*unit);
  const std::string_view producer = debug.file.unit_entry(*unit).string(DW_AT_producer);
  const bool is_plain = (producer.starts_with("GNU C") && producer.find("-flto") == std::string_view::npos) ||
                        producer.starts_with("GNU AS");
  const Index& index = debug.unit_index(*unit);
  const std::vector<const Index::Definition*> found = index.find(name, {});
  const auto is_in_header = [&](const Index::Definition* each) {
    return index.text(each->file).ends_with(".h");
  };
  return is_plain && std::none_of(found.begin(), found.end(), is_in_header) ? index : debug.whole_index();
}

// The copies in an index that are not inlined, by their entries.
class RealCopies {
 public:
  explicit RealCopies(const Index& index) : index_(index) {
    for (const Index::Definition& definition : index.definitions()) {
      for (const Index::Copy& copy : index.copies(definition)) {
        if ((copy.flags & Index::Copy::inlined) == 0) copies_.emplace(copy.entry, &copy);
      }
    }
  }

  std::optional<Function> at(Binary::Parts& parts, Address entry) const {
    const auto found = copies_.find(entry);
    if (found == copies_.end()) return {};
    return parts.describe(index_, index_.definitions()[found->second->definition], *found->second);
  }

 private:
  const Index& index_;
  std::unordered_map<Address, const Index::Copy*> copies_;
};

bool is_block(int tag) {
  return tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
}

// What lies directly in a function's own blocks, and not in the functions inlined into it.
void collect_own(const Die& scope, std::vector<Die>& found) {
  for (const Die& child : scope.children()) {
    if (is_block(child.tag())) {
      collect_own(child, found);
    } else {
      found.push_back(child);
    }
  }
}

std::vector<Die> own_entries(const Die& function) {
  std::vector<Die> found;
  collect_own(function, found);
  return found;
}

std::span<const LineRow> rows_between(const std::vector<LineRow>& rows, Address start, Address end) {
  const auto before = [](const LineRow& row, Address address) { return row.address < address; };
  const auto first = std::lower_bound(rows.begin(), rows.end(), start, before);
  return {first, std::lower_bound(first, rows.end(), end, before)};
}

// The line at which the next function of the same file begins.
int line_after(const Index& index, const Function& function,
               std::map<std::string_view, std::set<int>>& starts) {
  const auto [lines, is_new] = starts.try_emplace(function.file);
  if (is_new) {
    for (const Index::Definition& definition : index.definitions()) {
      if (index.text(definition.file) == function.file) lines->second.insert(definition.line);
    }
  }
  const auto next = lines->second.upper_bound(function.line);
  return next != lines->second.end() ? *next : INT32_MAX;
}

// Rows name lines and not functions, and GCC starts a statement at the edge of an inlined call on either
// side of it. So a row belongs to the copy whose code touches it and whose source lines hold it.
void add_statements(DebugParts& debug, const Function& function, int next_function_line,
                    std::vector<CodeLine>& statements) {
  const Die die = debug.entry_of(function);
  std::vector<dwarf::Range> ranges = die.ranges();
  ranges.insert(ranges.begin(), {function.entry, function.entry + 1});
  std::vector<dwarf::Range> inlined_code, copies_of_itself;
  for (const Die& child : own_entries(die)) {
    if (child.tag() != DW_TAG_inlined_subroutine) continue;
    for (const dwarf::Range& range : child.ranges()) {
      (child.origin() == die.origin() ? copies_of_itself : inlined_code).push_back(range);
    }
  }
  const auto any_holds = [](const std::vector<dwarf::Range>& all, Address address, Address slack) {
    return std::any_of(all.begin(), all.end(), [&](const dwarf::Range& range) {
      return range.start <= address && address < range.end + slack;
    });
  };
  std::set<int> seen;
  for (const dwarf::Range& range : ranges) {
    const Address end = range.end + (function.is_inlined && &range != ranges.data() ? 1 : 0);
    for (const LineRow& row : rows_between(debug.rows(function.unit), range.start, end)) {
      if (!row.is_statement || row.ends_sequence || row.file != function.file || row.line < function.line)
        continue;
      // A fragment repeats the function's opening line, which has already run.
      const bool is_first_row = !function.is_inlined && row.address == function.entry && row.view == 0;
      if (function.is_fragment && (is_first_row || row.line == function.line)) continue;
      // A lambda or nested function starts "the next function" inside this one.
      const bool is_doubtful = function.is_inlined || any_holds(inlined_code, row.address, 1);
      const bool is_later_function =
          row.line >= next_function_line && (is_doubtful || row.address == function.entry);
      if (is_later_function || any_holds(copies_of_itself, row.address, 0)) continue;
      if (seen.insert(row.line).second)
        statements.push_back({function, row.address, row.file, row.line, {}, row.view});
    }
  }
}

// For each file, where the function starts that the query's line lies in. That is the last one to start
// before it, unless that is a lambda or the like which has already ended.
std::map<Index::Text, std::uint32_t> enclosing_lines(Binary::Parts& parts, const Index& index,
                                                     const FunctionQuery& query) {
  std::map<Index::Text, std::multimap<std::uint32_t, const Index::Definition*, std::greater<>>> earlier;
  for (const Index::Definition* each : index.find("*", query.file)) {
    if (static_cast<int>(each->line) <= query.line) earlier[each->file].emplace(each->line, each);
  }
  const auto reaches_line = [&](const auto& candidate) {
    const Function function =
        parts.describe(index, *candidate.second, index.copies(*candidate.second).front());
    std::map<std::string_view, std::set<int>> starts;
    std::vector<CodeLine> statements;
    add_statements(*parts.debug(), function,
                   line_after(parts.debug()->unit_index(function.unit), function, starts), statements);
    return std::any_of(statements.begin(), statements.end(),
                       [&](const CodeLine& each) { return each.line >= query.line; });
  };
  std::map<Index::Text, std::uint32_t> lines;
  for (const auto& [file, candidates] : earlier) {
    const bool may_nest = parts.kind == Binary::Kind::user;
    const auto found =
        may_nest ? std::find_if(candidates.begin(), candidates.end(), reaches_line) : candidates.end();
    lines[file] = (found != candidates.end() ? found : candidates.begin())->first;
  }
  return lines;
}

Die innermost_copy(const Die& scope, Address address, Die found = {}) {
  for (const Die& child : scope.children()) {
    const int tag = child.tag();
    const bool is_copy = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
    if ((is_copy || is_block(tag)) && child.holds(address))
      return innermost_copy(child, address, is_copy ? child : found);
    if (tag != DW_TAG_namespace) continue;
    if (const Die inner = innermost_copy(child, address)) return inner;
  }
  return found;
}

}  // namespace

const std::vector<LineRow>& DebugParts::rows(std::uint32_t unit) {
  const auto [slot, is_new] = rows_.try_emplace(unit);
  std::vector<LineRow>& rows = slot->second;
  Dwarf_Die root;
  Dwarf_Lines* lines = nullptr;
  std::size_t count = 0;
  if (!is_new || dwarf_offdie(file.handle(), unit, &root) == nullptr ||
      dwarf_getsrclines(&root, &lines, &count) != 0) {
    return rows;
  }
  std::vector<std::string_view> names;
  for (const std::string& name : file.file_names(Die(root)))
    names.emplace_back(*row_files_.insert(name).first);
  for (std::size_t i = 0; i < count; ++i) {
    Dwarf_Line* line = dwarf_onesrcline(lines, i);
    LineRow row;
    Dwarf_Files* files = nullptr;
    std::size_t number = 0;
    dwarf_lineaddr(line, &row.address);
    dwarf_lineno(line, &row.line);
    dwarf_linebeginstatement(line, &row.is_statement);
    dwarf_lineprologueend(line, &row.ends_prologue);
    dwarf_lineendsequence(line, &row.ends_sequence);
    if (dwarf_line_file(line, &files, &number) == 0 && number < names.size()) row.file = names[number];
    if (i > 0 && rows.back().address == row.address && !rows.back().ends_sequence)
      row.view = rows.back().view + 1;
    rows.push_back(row);
  }
  return rows;
}

// For arm64, GCC before version 13 says that a function starts after the room that it leaves for a tracer's
// call.
Address Binary::Parts::start_of_function(Address described) {
  constexpr Address longest_room = 12;
  if (!symbols().starting_at(described).empty()) return described;
  const std::optional<Symbol> holder = symbols().holding(described);
  return holder && kind != Kind::user && described - holder->address <= longest_room ? holder->address
                                                                                     : described;
}

Function Binary::Parts::describe(const Index& index, const Index::Definition& definition,
                                 const Index::Copy& copy) {
  Function function{.name = index.text(definition.name),
                    .file = index.text(definition.file),
                    .line = static_cast<int>(definition.line),
                    .call_file = index.text(copy.call_file),
                    .call_line = static_cast<int>(copy.call_line),
                    .entry = copy.entry,
                    .is_inlined = (copy.flags & Index::Copy::inlined) != 0,
                    .is_fragment = (copy.flags & Index::Copy::fragment) != 0,
                    .is_external = (copy.flags & Index::Copy::external) != 0,
                    .die = copy.die,
                    .unit = copy.unit};
  if (function.is_inlined) return function;
  function.entry = start_of_function(copy.entry);
  for (const Symbol& symbol : symbols().starting_at(function.entry)) {
    const bool is_namesake = source_name(symbol.name) == function.name;
    if (symbol.kind == Symbol::Kind::indirect_function && is_namesake) function.is_indirect = true;
    if (symbol.kind != Symbol::Kind::function) continue;
    if (function.symbol.empty() || (is_namesake && function.symbol != function.name))
      function.symbol = symbol.name;
  }
  classify_by_suffix(function);
  return function;
}

std::optional<Function> Binary::Parts::describe(std::uint32_t unit, const Die& die) {
  if (!die) return {};
  const Index& index = debug()->unit_index(unit);
  const Dwarf_Off offset = dwarf_dieoffset(die.raw());
  for (const Index::Definition& definition : index.definitions()) {
    for (const Index::Copy& copy : index.copies(definition)) {
      if (copy.die == offset) return describe(index, definition, copy);
    }
  }
  return {};
}

std::vector<Function> Binary::Parts::copies(const FunctionQuery& query) {
  if (debug() == nullptr) return {};
  if (query.may_skip_inlined && kind == Kind::kernel && !has_wildcard(query.name) &&
      symbols().functions(query.name).empty())
    return {};
  const std::string_view last = split_last_scope(query.name).second;
  const Index& index = index_for(*this, query);
  std::vector<const Index::Definition*> definitions = index.find(std::string(last), query.file);
  if (query.line != 0 && has_wildcard(query.name)) {
    const std::map<Index::Text, std::uint32_t> starts = enclosing_lines(*this, index, query);
    std::erase_if(definitions, [&](const Index::Definition* each) {
      return !starts.contains(each->file) || each->line != starts.at(each->file);
    });
  }
  std::vector<Function> found;
  for (const Index::Definition* definition : definitions) {
    if (query.line != 0 && static_cast<int>(definition->line) > query.line) continue;
    const Index::Copy& first = index.copies(*definition).front();
    if (last != query.name && !match_scopes(query.name, debug()->types.qualified_name(
                                                            debug()->file.entry_at(first.unit, first.die))))
      continue;
    for (const Index::Copy& copy : index.copies(*definition))
      if (!query.may_skip_inlined || !has_wildcard(query.name) || (copy.flags & Index::Copy::inlined) == 0)
        found.push_back(describe(index, *definition, copy));
  }
  return found;
}

std::vector<Function> Binary::functions(const FunctionQuery& query) {
  std::vector<Function> found = parts_->copies(query);
  std::set<Address> taken;
  for (const Function& function : found) {
    if (!function.is_inlined) taken.insert(function.entry);
  }
  // Symbols add aliases, assembly code, and all that has no DWARF.
  std::optional<RealCopies> real_copies;
  const auto add = [&](const Symbol& symbol) {
    Function function = function_of(symbol);
    if (function.is_fragment || symbol.address == 0 || !taken.insert(symbol.address).second) return;
    if (has_dwarf() && !function.is_indirect) {
      if (!real_copies) real_copies.emplace(index_for(*parts_, query));
      if (const std::optional<Function> described = real_copies->at(*parts_, symbol.address)) {
        function.file = described->file;
        function.line = described->line;
        function.die = described->die;
        function.unit = described->unit;
      }
    }
    found.push_back(function);
  };
  if (query.file.empty()) {
    for (const Symbol& symbol : parts_->symbols().functions(query.name)) add(symbol);
    if (kind() == Kind::user && !has_dwarf()) {
      for (const Symbol& symbol : parts_->symbols().functions("_Z*")) {
        if (!taken.contains(symbol.address) && match_scopes(query.name, demangled(symbol.name))) add(symbol);
      }
    }
    if (!has_dwarf() && symbols().empty()) {
      for (const std::string_view name : btf_functions(query.name))
        found.push_back({.name = name, .symbol = name});
    }
  }
  std::erase_if(found, [](const Function& function) { return function.is_fragment; });
  const auto order = [](const Function& f) { return std::tie(f.name, f.entry, f.is_inlined, f.unit, f.die); };
  std::sort(found.begin(), found.end(),
            [&](const Function& a, const Function& b) { return order(a) < order(b); });
  const auto same = [](const Function& a, const Function& b) {
    return a.entry == b.entry && a.name == b.name;
  };
  found.erase(std::unique(found.begin(), found.end(), same), found.end());
  return found;
}

std::optional<Function> Binary::function_at(Address address) {
  if (const std::optional<std::uint32_t> unit = parts_->unit_at(address)) {
    const Die die = innermost_copy(parts_->debug()->file.unit_entry(*unit), address);
    if (std::optional<Function> function = parts_->describe(*unit, die)) return function;
  }
  const std::optional<Symbol> symbol = symbol_at(address);
  if (!symbol || symbol->kind == Symbol::Kind::object) return {};
  return function_of(*symbol);
}

std::vector<std::string_view> Binary::function_names() {
  std::vector<std::string_view> names;
  for (const Symbol& symbol : parts_->symbols().functions("*")) names.push_back(source_name(symbol.name));
  if (has_dwarf()) {
    const Index& index = parts_->debug()->whole_index();
    for (const Index::Definition* definition : index.find("*", {}))
      names.push_back(index.text(definition->name));
  }
  if (names.empty()) return btf_functions("*");
  std::sort(names.begin(), names.end());
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

std::vector<std::string_view> Binary::source_files(const std::string& pattern) {
  if (!has_dwarf()) return {};
  const Index& index = parts_->debug()->whole_index();
  std::set<std::string_view> files;
  for (const Index::Definition* definition : index.find("*", pattern))
    files.insert(index.text(definition->file));
  return {files.begin(), files.end()};
}

std::string Binary::qualified_name(const Function& function) {
  if (function.die == 0) return demangled(function.name);
  if (kind() != Kind::user) return std::string(function.name);
  const Die die = parts_->debug()->entry_of(function);
  return die.name() == function.name ? parts_->debug()->types.qualified_name(die)
                                     : std::string(function.name);
}

// clang marks the place. GCC starts a second row there, perhaps for the same line.
std::optional<Address> Binary::prologue_end(const Function& function) {
  if (function.die == 0 || function.is_inlined) return {};
  const Die die = parts_->debug()->entry_of(function);
  const std::vector<Die> variables = own_entries(die);
  // Only GCC lists the calls of unoptimized code.
  const bool lists_calls = die.flag(DW_AT_call_all_calls) || die.flag(DW_AT_GNU_all_call_sites);
  if (std::any_of(variables.begin(), variables.end(), dwarf::Locations::is_tracked) ||
      (lists_calls && !die.unit().string(DW_AT_producer).starts_with("GNU")))
    return {};
  for (const dwarf::Range& range : die.ranges()) {
    if (!range.holds(function.entry)) continue;
    const std::span<const LineRow> rows =
        rows_between(parts_->debug()->rows(function.unit), function.entry, range.end);
    auto row = std::find_if(rows.begin(), rows.end(), [](const LineRow& each) { return each.ends_prologue; });
    if (row == rows.end()) {
      row = std::find_if(rows.begin(), rows.end(), [&](const LineRow& each) {
        return each.is_statement && !each.ends_sequence && (each.address > function.entry || each.view > 0);
      });
    }
    if (row != rows.end() && row->address != function.entry) return row->address;
  }
  return {};
}

std::vector<CodeLine> Binary::statements(const FunctionQuery& query) {
  std::vector<CodeLine> found;
  std::map<std::uint32_t, std::map<std::string_view, std::set<int>>> starts;
  for (const Function& function : parts_->copies(query)) {
    DebugParts& debug = *parts_->debug();
    add_statements(debug, function,
                   line_after(debug.unit_index(function.unit), function, starts[function.unit]), found);
  }
  const auto key = [](const CodeLine& each) { return std::tie(each.file, each.line, each.address); };
  std::sort(found.begin(), found.end(), [&](const CodeLine& a, const CodeLine& b) {
    return key(a) != key(b) ? key(a) < key(b) : a.function.die > b.function.die;
  });
  const auto same = [&](const CodeLine& a, const CodeLine& b) { return key(a) == key(b); };
  found.erase(std::unique(found.begin(), found.end(), same), found.end());
  return found;
}

std::optional<CodeLine> Binary::statement_at(Address address) {
  const std::optional<Function> function = function_at(address);
  if (!function || function->die == 0) return {};
  const std::span<const LineRow> rows = rows_between(parts_->debug()->rows(function->unit), 0, address + 1);
  if (rows.empty() || rows.back().ends_sequence) return {};
  return CodeLine{*function, rows.back().address, rows.back().file, rows.back().line};
}

std::vector<CodeLine> Binary::labels(const FunctionQuery& query, const std::string& label_pattern) {
  std::vector<CodeLine> found;
  for (const Function& function : parts_->copies(query)) {
    for (const Die& die : own_entries(parts_->debug()->entry_of(function))) {
      if (die.tag() != DW_TAG_label || !matches(label_pattern, die.name())) continue;
      const std::optional<Address> address = die.entry();
      const int line = static_cast<int>(die.number(DW_AT_decl_line).value_or(0));
      if (address.value_or(0) != 0) found.push_back({function, *address, function.file, line, die.name()});
    }
  }
  return found;
}

std::vector<Callee> Binary::callees(const Function& caller) {
  std::vector<Callee> found;
  if (caller.die == 0) return found;
  for (const Die& die : own_entries(parts_->debug()->entry_of(caller))) {
    if (die.tag() == DW_TAG_inlined_subroutine) {
      const std::optional<Function> inlined = parts_->describe(caller.unit, die);
      if (inlined && !inlined->is_fragment) found.push_back({*inlined});
      if (inlined && inlined->is_fragment) {
        for (const Callee& callee : callees(*inlined)) found.push_back(callee);
      }
    }
    if (die.tag() != DW_TAG_call_site && die.tag() != DW_TAG_GNU_call_site) continue;
    const bool is_standard = die.tag() == DW_TAG_call_site;
    const Die target = die.reference(is_standard ? DW_AT_call_origin : DW_AT_abstract_origin);
    std::optional<Dwarf_Attribute> after = die.attribute(is_standard ? DW_AT_call_return_pc : DW_AT_low_pc);
    Dwarf_Addr return_address = 0;
    if (!target || !after || dwarf_formaddr(&*after, &return_address) != 0) continue;
    const std::string_view linkage_name = target.string(DW_AT_linkage_name);
    const std::optional<Address> entry = target.entry();
    for (const Function& function :
         functions({std::string(linkage_name.empty() ? target.name() : linkage_name)})) {
      const bool is_visible = function.is_external || function.unit == caller.unit;
      if (!function.is_inlined &&
          (entry ? function.entry == parts_->start_of_function(*entry) : is_visible)) {
        found.push_back({function, return_address});
      }
    }
  }
  return found;
}

}  // namespace spile::debuginfo
