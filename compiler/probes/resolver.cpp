// Fits a point to the families' patterns, and lets each family that it fits find the sites.
#include "compiler/probes/resolver.hpp"

#include <algorithm>
#include <cctype>
#include <set>
#include <span>
#include <stdexcept>

#include "compiler/probes/family.hpp"
#include "platform/base/text.hpp"

namespace spile::probes {
namespace {

// A component's argument is a sample that only shows its kind.
struct Pattern {
  Point shape;
  void (*resolve)(const Request&);
};

void expand_braces(const std::string& text, std::vector<std::string>& into) {
  const std::size_t open = text.find('{');
  if (open == std::string::npos) {
    into.push_back(text);
    return;
  }
  std::vector<std::size_t> cuts{open};
  for (std::size_t at = open + 1, depth = 1; depth > 0; ++at) {
    if (text[at] == '{') ++depth;
    if (text[at] == '}') --depth;
    if (depth == 0 || (depth == 1 && text[at] == ',')) cuts.push_back(at);
  }
  for (std::size_t i = 1; i < cuts.size(); ++i) {
    const std::string choice = text.substr(cuts[i - 1] + 1, cuts[i] - cuts[i - 1] - 1);
    expand_braces(text.substr(0, open) + choice + text.substr(cuts.back() + 1), into);
  }
}

Point parse_shape(std::string_view text) {
  Point shape;
  while (!text.empty()) {
    const std::string_view part = text.substr(0, text.find('.'));
    text.remove_prefix(std::min(text.size(), part.size() + 1));
    Component& component = shape.emplace_back();
    component.name = part.substr(0, part.find('('));
    if (part.ends_with("(string)")) component.argument = std::string();
    if (part.ends_with("(number)")) component.argument = std::int64_t{0};
  }
  return shape;
}

std::string describe(const Component& component) {
  if (std::holds_alternative<std::string>(component.argument)) return component.name + "(string)";
  if (std::holds_alternative<std::int64_t>(component.argument)) return component.name + "(number)";
  return component.name;
}

void refuse_language(const Request& request) {
  fail(request.point[0].name +
       " probes are not supported: they need a helper inside the probed program. Use the markers of its "
       "runtime, with process(...).mark(...)");
}

void refuse_stepping(const Request& /*request*/) {
  fail("single-stepping probes are not supported: the kernel offers BPF no way to step a process");
}

// Points that are known only in order to say why they cannot work.
std::vector<Rule> refusals() {
  return {
      {{"java{(string),(number)}.class(string).method(string){,.return}",
        "{python2,python3}.module(string).function(string){,.call,.return}"},
       refuse_language},
      {{"process{,(string),(number)}.insn{,.block}"}, refuse_stepping},
  };
}

const std::vector<Pattern>& patterns() {
  static const std::vector<Pattern> all = [] {
    std::vector<Pattern> made;
    for (const auto family :
         {session_rules, counter_rules, kernel_code_rules, tracepoint_rules, system_call_rules,
          user_code_rules, marker_rules, task_rules, packet_rules, refusals}) {
      for (const Rule& rule : family()) {
        std::vector<std::string> texts;
        for (const std::string& text : rule.patterns) expand_braces(text, texts);
        for (const std::string& text : texts) made.push_back({parse_shape(text), rule.resolve});
      }
    }
    return made;
  }();
  return all;
}

bool is_placeholder(const Component& expected) { return std::isupper(expected.name.front()) != 0; }

bool fits(const Component& given, const Component& expected) {
  return given.argument.index() == expected.argument.index() &&
         (is_placeholder(expected) || matches(given.name, expected.name));
}

// Appends the concrete components to `fitted` if all of `given` fits all of `shape`.
bool fit(std::span<const Component> given, std::span<const Component> shape, Point& fitted) {
  if (given.empty() || shape.empty()) return given.empty() && shape.empty();
  const Component& first = given.front();
  if (fits(first, shape.front())) {
    fitted.push_back({is_placeholder(shape.front()) ? first.name : shape.front().name, first.argument});
    if (fit(given.subspan(1), shape.subspan(1), fitted)) return true;
    fitted.pop_back();
  }
  // Besides meaning "a*b", "a**b" means "a*" followed by "**b".
  const std::size_t stars = first.name.find("**");
  if (stars == std::string::npos) return false;
  const Component head{first.name.substr(0, stars + 1), {}};
  if (is_placeholder(shape.front()) || !fits(head, shape.front())) return false;
  Point rest(given.begin(), given.end());
  rest.front().name.erase(0, stars);
  fitted.push_back(shape.front());
  if (fit(rest, shape.subspan(1), fitted)) return true;
  fitted.pop_back();
  return false;
}

Failure explain_mismatch(const Point& point) {
  std::size_t deepest = 0;
  std::set<std::string> expected;
  for (const Pattern& pattern : patterns()) {
    const Point& shape = pattern.shape;
    std::size_t depth = 0;
    while (depth < point.size() && depth < shape.size() && fits(point[depth], shape[depth])) ++depth;
    if (depth > deepest) expected.clear();
    deepest = std::max(deepest, depth);
    if (depth == deepest && depth < shape.size()) expected.insert(describe(shape[depth]));
  }
  const bool truncated = deepest == point.size();
  return {truncated ? "probe point truncated" : "probe point mismatch",
          {expected.begin(), expected.end()},
          truncated && deepest > 0 ? deepest - 1 : deepest};
}

}  // namespace

Resolution Resolver::resolve(const Point& point) const {
  Resolution result;
  std::optional<Failure> first_failure;
  for (const Pattern& pattern : patterns()) {
    Point fitted;
    if (!fit(point, pattern.shape, fitted)) continue;
    if (std::ranges::any_of(fitted, [](const auto& part) { return part.name == "process"; }))
      catalog_.note_other_files();
    try {
      pattern.resolve({std::move(fitted), catalog_, options_, result});
      if (!first_failure) first_failure = Failure{"no match"};
    } catch (const Unresolved& unresolved) {
      if (!first_failure) first_failure = unresolved.failure;
    } catch (const std::runtime_error& unreadable) {
      if (!first_failure) first_failure = Failure{unreadable.what()};
    }
  }
  if (result.matches.empty()) result.failure = first_failure ? *first_failure : explain_mismatch(point);
  return result;
}

std::optional<Match> Resolver::entry_of(const Match& match) {
  return match.make_entry ? match.make_entry() : std::nullopt;
}

std::vector<std::string> probe_types() {
  std::set<std::string> types;
  for (const Pattern& pattern : patterns()) {
    if (pattern.resolve == refuse_language || pattern.resolve == refuse_stepping) continue;
    std::string text;
    for (const Component& component : pattern.shape) text += (text.empty() ? "" : ".") + describe(component);
    types.insert(text);
  }
  return {types.begin(), types.end()};
}

}  // namespace spile::probes
