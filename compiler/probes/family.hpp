// What the probe families have in common.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/debuginfo/catalog.hpp"
#include "compiler/probes/resolver.hpp"

namespace spile::probes {

// A point that fits one of a family's patterns, so its component names hold no wildcards.
struct Request {
  Point point;
  debuginfo::Catalog& catalog;
  const Options& options;
  Resolution& result;

  [[nodiscard]] const Component* find(std::string_view name) const;
  [[nodiscard]] bool has(std::string_view name) const { return find(name) != nullptr; }
  // Null unless the component is there with that kind of argument.
  [[nodiscard]] const std::string* text(std::string_view name) const;
  [[nodiscard]] const std::int64_t* number(std::string_view name) const;
  [[nodiscard]] std::int64_t number_or(std::string_view name, std::int64_t fallback) const;

  // Adds a match whose pp() is the point as it was written.
  Match& add(abi::Event event) const;
};

// `patterns` are points with "string" or "number" for arguments. Braces hold alternatives, which may be
// empty, and an upper-case name stands for any name.
struct Rule {
  std::vector<std::string> patterns;
  void (*resolve)(const Request&);
};

// A family gives up on a point by throwing this; the resolver hands it on as data.
struct Unresolved {
  Failure failure;
};
[[noreturn]] void fail(std::string message, std::vector<std::string> candidates = {});

std::vector<std::string> similar(std::string_view name, const std::vector<std::string_view>& known);
// Replaces the argument of the first component that has this name.
Point with_argument(Point point, std::string_view name, Argument argument);

std::int64_t ticks_per_second(debuginfo::Kernel& kernel);

std::vector<Rule> session_rules();
std::vector<Rule> counter_rules();
std::vector<Rule> kernel_code_rules();
std::vector<Rule> tracepoint_rules();
std::vector<Rule> system_call_rules();
std::vector<Rule> user_code_rules();
std::vector<Rule> marker_rules();
std::vector<Rule> task_rules();
std::vector<Rule> packet_rules();

}  // namespace spile::probes
