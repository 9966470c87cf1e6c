#include "runtime/host/session/totals.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "platform/bundle/archive.hpp"

namespace spile::host {
namespace {

struct Total {
  std::string name;
  ir::Histogram histogram;
  std::vector<Element> elements;
};

bool fits(const Element& element, const ir::Global& global) {
  const auto has_type = [](const Value& key, ir::Type type) {
    return std::holds_alternative<std::string>(key) == (type == ir::Type::string);
  };
  const bool is_stats = std::holds_alternative<Stats>(element.cell);
  return std::ranges::equal(element.keys, global.keys, has_type) &&
         (global.type == ir::Type::stats ? is_stats
                                         : global.type == ir::Type::integer && element.cell.index() == 0);
}

}  // namespace

std::string take_totals(const abi::Bundle& bundle, Globals& globals) {
  std::vector<Total> totals;
  for (const ir::GlobalId id : bundle.merging.totals) {
    const ir::Global& global = bundle.program.globals[id];
    totals.push_back({global.name, global.histogram, globals.take(id)});
  }
  return abi::to_bytes(totals);
}

void add_totals(std::string_view bytes, const ir::Program& program, Globals& globals) {
  std::vector<Total> totals;
  cereal::CheckedInputArchive(bytes, abi::format_version)(totals);
  std::vector<ir::GlobalId> ids;
  for (const Total& total : totals) {
    const auto global = std::ranges::find(program.globals, total.name, &ir::Global::name);
    if (global == program.globals.end() || global->histogram != total.histogram ||
        !std::ranges::all_of(total.elements, [&](const Element& each) { return fits(each, *global); }))
      throw std::runtime_error(fmt::format("the global '{}' is not the same on every kernel", total.name));
    ids.push_back(global - program.globals.begin());
  }
  for (std::size_t index = 0; index < totals.size(); ++index) {
    for (Element& element : totals[index].elements) globals.merge(ids[index], std::move(element));
  }
}

}  // namespace spile::host
