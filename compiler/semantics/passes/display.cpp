#include "compiler/semantics/passes/display.hpp"

#include <fmt/core.h>

namespace spile::semantics {
namespace {

constexpr const char* quoted_string = R"(\"%s\")";

}  // namespace

std::string display_probe(const ir::Global& global) {
  std::string label = global.name;
  std::string keys;
  for (std::size_t n = 0; n < global.keys.size(); ++n) {
    label +=
        fmt::format("{}{}", n == 0 ? "[" : ",", global.keys[n] == ir::Type::string ? quoted_string : "%d");
    keys += fmt::format("{}__display_key{}", n == 0 ? "" : ", ", n);
  }
  std::string value = global.name;
  std::string head;
  if (global.is_array()) {
    label += "]";
    value += "[" + keys + "]";
    head = fmt::format("foreach ([{}] in {}-)", keys, global.name);
    keys += ", ";
  } else if (global.type == ir::Type::stats) {
    head = fmt::format(R"(if (@count({0}) == 0) printf("{0} @count=0x0\n") else)", global.name);
  }

  std::string arguments;
  if (global.type == ir::Type::stats) {
    for (const char* extractor : {"@count", "@min", "@max", "@sum", "@avg"}) {
      label += fmt::format(" {}=%d", extractor);
      arguments += fmt::format("{}{}({})", arguments.empty() ? "" : ", ", extractor, value);
    }
  } else {
    label += fmt::format("={}", global.type == ir::Type::string ? quoted_string : "%d");
    arguments = value;
  }
  return fmt::format("probe end {{ {} printf(\"{}\\n\", {}{}) }}\n", head, label, keys, arguments);
}

}  // namespace spile::semantics
