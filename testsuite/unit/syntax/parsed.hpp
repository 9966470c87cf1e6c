// Parses a text for a test.
#pragma once

#include "compiler/syntax/parser.hpp"
#include "compiler/syntax/printer.hpp"

namespace spile::syntax {

inline Environment test_environment() {
  return {.arguments = {"a+1", "q\"\\n", "7"},
          .architecture = "x86_64",
          .kernel_release = [] { return "6.1.10-3-amd64"; },
          .kernel_config =
              [] { return std::map<std::string, std::string>{{"CONFIG_SMP", "y"}, {"CONFIG_HZ", "250"}}; }};
}

struct Parsed {
  source::Sources sources;
  source::Diagnostics diagnostics;
  Script script;

  explicit Parsed(const std::string& text, const Environment& environment = test_environment())
      : script(Parser(sources, diagnostics, environment)
                   .parse(sources.add("test.stp", text), Role::user_script)) {}

  [[nodiscard]] std::string ids() const {
    std::string text;
    for (const auto& diagnostic : diagnostics.all()) text += (text.empty() ? "" : " ") + diagnostic.id;
    return text;
  }

  [[nodiscard]] std::string messages() const {
    std::string text;
    for (const auto& diagnostic : diagnostics.all()) text += source::render(diagnostic, sources);
    return text;
  }
};

}  // namespace spile::syntax
