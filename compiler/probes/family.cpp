#include "compiler/probes/family.hpp"

#include <fmt/core.h>

#include "compiler/source/spelling.hpp"

namespace spile::probes {

std::string to_string(const Point& point) {
  std::string text;
  for (const Component& component : point) {
    if (!text.empty()) text += '.';
    text += component.name;
    if (const auto* string = std::get_if<std::string>(&component.argument)) {
      text += "(\"" + *string + "\")";
    } else if (const auto* number = std::get_if<std::int64_t>(&component.argument)) {
      const std::string& name = component.name;
      const bool is_address = name == "statement" || name == "function" || name == "data";
      text += is_address ? fmt::format("({:#x})", static_cast<std::uint64_t>(*number))
                         : fmt::format("({})", *number);
    }
  }
  return text;
}

const Component* Request::find(std::string_view name) const {
  for (const Component& component : point)
    if (component.name == name) return &component;
  return nullptr;
}

const std::string* Request::text(std::string_view name) const {
  const Component* component = find(name);
  return component ? std::get_if<std::string>(&component->argument) : nullptr;
}

const std::int64_t* Request::number(std::string_view name) const {
  const Component* component = find(name);
  return component ? std::get_if<std::int64_t>(&component->argument) : nullptr;
}

std::int64_t Request::number_or(std::string_view name, std::int64_t fallback) const {
  const std::int64_t* given = number(name);
  return given ? *given : fallback;
}

Match& Request::add(abi::Event event) const {
  Match& match = result.matches.emplace_back();
  match.site.event = std::move(event);
  match.site.point = to_string(point);
  return match;
}

void fail(std::string message, std::vector<std::string> candidates) {
  throw Unresolved{{std::move(message), std::move(candidates)}};
}

std::vector<std::string> similar(std::string_view name, const std::vector<std::string_view>& known) {
  // A kernel has 100,000 names, and few are of nearly the right length.
  const std::size_t slack = 3 + name.size() / 3;
  std::vector<std::string> plausible;
  for (const std::string_view candidate : known)
    if (candidate.size() + slack >= name.size() && candidate.size() <= name.size() + slack)
      plausible.emplace_back(candidate);
  return source::similar_names(name, plausible);
}

Point with_argument(Point point, std::string_view name, Argument argument) {
  for (Component& component : point) {
    if (component.name != name) continue;
    component.argument = std::move(argument);
    break;
  }
  return point;
}

}  // namespace spile::probes
