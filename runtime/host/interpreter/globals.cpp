#include "runtime/host/interpreter/globals.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <cstdlib>
#include <stdexcept>
#include <utility>

#include "runtime/host/interpreter/arithmetic.hpp"
#include "runtime/host/interpreter/statistics.hpp"

namespace spile::host {
namespace {

Cell empty_cell(ir::Type type) {
  if (type == ir::Type::string) return std::string();
  if (type == ir::Type::stats) return Stats();
  return std::int64_t{0};
}

// The default size only guards the kernel's memory, so staprun's copy of an array may outgrow it. A
// per-thread array's count is not exact.
bool has_chosen_size(const ir::Global& global, const ir::Limits& limits) {
  return !global.wraps && !global.per_thread &&
         (global.capacity != 0 || limits.max_map_entries != ir::Limits{}.max_map_entries);
}

// Like a literal in a script, it may be octal or hexadecimal, and may use all 64 bits.
std::int64_t parse_integer(std::string_view name, const std::string& text) {
  char* end = nullptr;
  errno = 0;
  const std::int64_t number = text.starts_with('-')
                                  ? std::strtoll(text.c_str(), &end, 0)
                                  : static_cast<std::int64_t>(std::strtoull(text.c_str(), &end, 0));
  if (text.empty() || *end != '\0' || errno != 0)
    throw std::runtime_error(
        fmt::format("global '{}' holds a 64-bit integer, which '{}' is not", name, text));
  return number;
}

}  // namespace

Globals::Globals(const ir::Program& program) : program_(program), tables_(program.globals.size()) {
  for (const ir::Global& global : program.globals) {
    if (global.per_hit) per_hit_.push_back(static_cast<ir::GlobalId>(scalars_.size()));
    Cell& cell = scalars_.emplace_back(empty_cell(global.type));
    if (global.initial.is_integer()) cell = global.initial.value;
    if (global.initial.kind == ir::Operand::Kind::string)
      cell = program.strings[global.initial.value].substr(0, program.limits.max_string_length - 1);
  }
}

bool Globals::assign(std::string_view name, std::string_view value) {
  for (std::size_t id = 0; id < scalars_.size(); id++) {
    const ir::Global& global = program_.globals[id];
    if (!global.settable || global.name != name) continue;
    if (global.type != ir::Type::string) {
      scalars_[id] = parse_integer(name, std::string(value));
      return true;
    }
    if (value.size() >= program_.limits.max_string_length)
      throw std::runtime_error(
          fmt::format("the value for global '{}' has {} bytes, but MAXSTRINGLEN allows {}", name,
                      value.size(), program_.limits.max_string_length - 1));
    scalars_[id] = std::string(value);
    return true;
  }
  return false;
}

void Globals::reset_per_hit() {
  for (const ir::GlobalId global : per_hit_) clear(global);
}

bool Globals::is_full(ir::GlobalId global) const {
  const std::uint32_t declared = program_.globals[global].capacity;
  return tables_[global].size() >= (declared != 0 ? declared : program_.limits.max_map_entries);
}

Cursor Globals::append(ir::GlobalId global, std::vector<Value> keys) {
  Table& table = tables_[global];
  if (program_.globals[global].wraps && is_full(global)) table.erase(table.first());
  return table.append({std::move(keys), empty_cell(program_.globals[global].type)});
}

Cursor Globals::insert(ir::GlobalId global, std::span<const Value> keys) {
  if (const Cursor found = tables_[global].find(keys)) return found;
  if (!program_.globals[global].wraps && is_full(global)) return 0;
  return append(global, {keys.begin(), keys.end()});
}

void Globals::clear(ir::GlobalId global) {
  if (program_.globals[global].is_array())
    tables_[global].clear();
  else
    scalars_[global] = empty_cell(program_.globals[global].type);
}

void Globals::sort(ir::GlobalId id, std::int64_t key, bool descending, ir::Statistic statistic) {
  const ir::Global& global = program_.globals[id];
  const auto ascending = [&](const Element& a, const Element& b) {
    if (key >= 0) return a.keys[key] < b.keys[key];
    if (global.type == ir::Type::integer)
      return std::get<std::int64_t>(a.cell) < std::get<std::int64_t>(b.cell);
    if (global.type == ir::Type::string) return std::get<std::string>(a.cell) < std::get<std::string>(b.cell);
    return extract(std::get<Stats>(a.cell), global, statistic) <
           extract(std::get<Stats>(b.cell), global, statistic);
  };
  tables_[id].sort(
      [&](const Element& a, const Element& b) { return descending ? ascending(b, a) : ascending(a, b); });
}

std::vector<Element> Globals::take(ir::GlobalId global) {
  std::vector<Element> content;
  Table& table = tables_[global];
  content.reserve(table.size());
  for (Cursor cursor = table.first(); cursor != 0; cursor = table.next(cursor))
    content.push_back(std::move(table[cursor]));
  if (!program_.globals[global].is_array()) content.push_back({{}, std::move(scalars_[global])});
  clear(global);
  return content;
}

void Globals::merge(ir::GlobalId global, Element&& element) {
  Cell* cell = &scalars_[global];
  if (program_.globals[global].is_array()) {
    Cursor cursor = tables_[global].find(element.keys);
    if (cursor == 0 && is_full(global) && has_chosen_size(program_.globals[global], program_.limits)) {
      overflowed_.insert(global);
      return;
    }
    if (cursor == 0) cursor = append(global, std::move(element.keys));
    cell = &tables_[global][cursor].cell;
  }
  if (auto* number = std::get_if<std::int64_t>(cell))
    *number = wrapping::add(*number, std::get<std::int64_t>(element.cell));
  else if (auto* stats = std::get_if<Stats>(cell))
    merge_stats(*stats, std::get<Stats>(std::move(element.cell)));
  else
    *cell = std::get<std::string>(std::move(element.cell));
}

}  // namespace spile::host
