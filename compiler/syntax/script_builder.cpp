#include "compiler/syntax/script_builder.hpp"

#include <fmt/core.h>

#include <climits>

#include "compiler/syntax/builtins.hpp"

namespace spile::syntax {
namespace {

constexpr std::size_t max_expanded_points = 10'000;

template <typename Item>
void move_all(std::vector<Item>& from, std::vector<Item>& to) {
  for (Item& item : from) to.push_back(std::move(item));
}

template <typename Item>
const Item* find_named(const std::vector<Item>& items, const std::string& name) {
  for (const Item& item : items) {
    if (item.name == name) return &item;
  }
  return nullptr;
}

TypeName type_named(const Token& token) { return token.is("long") ? TypeName::integer : TypeName::string; }

bool has_suffix(const ProbePoint& point) { return point.optional || point.condition.present(); }

}  // namespace

void ScriptBuilder::start_item() {
  reset();
  item_ = {};
  is_private_ = false;
  statements_.clear();
  points_.clear();
}

void ScriptBuilder::commit_item() {
  move_all(item_.embedded_code, script_.embedded_code);
  move_all(item_.globals, script_.globals);
  move_all(item_.functions, script_.functions);
  move_all(item_.aliases, script_.aliases);
  move_all(item_.probes, script_.probes);
}

// Statements

void ScriptBuilder::start_statement(StatementKind kind) {
  statements_.push_back({.kind = kind, .location = last().location});
  if (kind == StatementKind::foreach) statements_.back().header.emplace();
  if (kind == StatementKind::return_value && item_.functions.empty()) {
    error("return-outside-function", last().location,
          "'return' is only for functions; a probe ends with 'next'");
  }
}

void ScriptBuilder::make_expression_statement() {
  start_statement(StatementKind::expression);
  add_expression();
  statements_.back().location = statements_.back().expressions[0].location;
}

void ScriptBuilder::start_embedded_body() {
  need_guru("embedded code");
  start_statement(StatementKind::embedded_code);
  statements_.back().text = last().text;
}

Statement ScriptBuilder::pop_statement() {
  Statement statement = std::move(statements_.back());
  statements_.pop_back();
  return statement;
}

void ScriptBuilder::add_expression() { statements_.back().expressions.push_back(pop_value()); }

void ScriptBuilder::add_absent_expression() { statements_.back().expressions.emplace_back(); }

void ScriptBuilder::add_child() {
  Statement child = pop_statement();
  statements_.back().children.push_back(std::move(child));
}

void ScriptBuilder::set_foreach_value() { header().value = pop(); }
void ScriptBuilder::add_foreach_key() { header().keys.push_back(pop()); }
void ScriptBuilder::set_foreach_array() { header().array = pop(); }
void ScriptBuilder::add_foreach_slice() { header().slice.push_back(pop_value()); }
void ScriptBuilder::set_foreach_limit() { header().limit = pop_value(); }
void ScriptBuilder::set_sort_extractor() { header().sort_extractor = find_builtin(last().text)->extractor; }

void ScriptBuilder::sort_by(int key) {
  if (header().sort_direction != 0) {
    error("several-sorts", last().location, "a foreach can be sorted in only one way");
  }
  header().sort_direction = last().is("+") ? 1 : -1;
  header().sort_key = key;
}

// Probe points

void ScriptBuilder::start_alternatives() { points_.emplace_back(); }

void ScriptBuilder::start_point() { points_.emplace_back(1); }

void ScriptBuilder::start_component() { component_ = {.name = last().text, .location = last().location}; }

void ScriptBuilder::extend_component() { component_.name += last().text; }

void ScriptBuilder::set_component_argument() { component_.argument = pop(); }

void ScriptBuilder::finish_component() {
  append_to_points({ProbePoint{.components = {component_}, .location = component_.location}});
}

void ScriptBuilder::finish_brace_list() { append_to_points(pop_points()); }

std::vector<ProbePoint> ScriptBuilder::pop_points() {
  std::vector<ProbePoint> points = std::move(points_.back());
  points_.pop_back();
  return points;
}

void ScriptBuilder::append_to_points(const std::vector<ProbePoint>& endings) {
  const std::vector<ProbePoint> beginnings = pop_points();
  if (beginnings.size() * endings.size() > max_expanded_points) {
    error("too-many-points", last().location,
          fmt::format("these brace lists make more than {} probe points", max_expanded_points));
    throw ItemAbandoned{};
  }
  auto& points = points_.emplace_back();
  for (const ProbePoint& beginning : beginnings) {
    if (has_suffix(beginning)) {
      error("suffix-inside-point", beginning.components.back().location,
            "'?', '!' and 'if' may only follow the last component of a probe point");
    }
    for (const ProbePoint& ending : endings) {
      ProbePoint& point = points.emplace_back(ending);
      point.components.insert(point.components.begin(), beginning.components.begin(),
                              beginning.components.end());
      point.location = point.components[0].location;
    }
  }
}

void ScriptBuilder::mark_optional() {
  for (ProbePoint& point : points_.back()) {
    point.optional = true;
    point.sufficient = point.sufficient || last().is("!");
  }
}

void ScriptBuilder::set_condition() {
  const Expression condition = pop_value();
  for (ProbePoint& point : points_.back()) {
    if (point.condition.present()) {
      error("several-conditions", condition.location, "a probe point can have only one condition");
    }
    point.condition = condition;
  }
}

void ScriptBuilder::finish_point() {
  std::vector<ProbePoint> points = pop_points();
  move_all(points, points_.back());
}

// Probes and aliases

void ScriptBuilder::start_probe() {
  probe_location_ = last().location;
  start_alternatives();
}

void ScriptBuilder::add_alias_name() {
  std::vector<ProbePoint> names = pop_points();
  if (names.size() > 1) {
    error("bad-alias-name", last().location, "an alias takes one name before each '=', not a list");
  } else if (has_suffix(names[0])) {
    error("bad-alias-name", names[0].location, "the name of an alias cannot have '?', '!' or 'if'");
  }
  if (item_.aliases.empty()) item_.aliases.push_back({.location = probe_location_});
  move_all(names, item_.aliases[0].names);
  epilogue_style_ = last().is("+=");
  start_alternatives();
}

void ScriptBuilder::set_probe_body() {
  if (item_.aliases.empty()) {
    item_.probes.push_back({pop_points(), pop_statement(), probe_location_});
    return;
  }
  Alias& alias = item_.aliases[0];
  alias.points = pop_points();
  (epilogue_style_ ? alias.epilogue : alias.prologue) = pop_statement();
}

void ScriptBuilder::set_alias_epilogue() { item_.aliases[0].epilogue = pop_statement(); }

// Functions and globals

void ScriptBuilder::start_function() {
  item_.functions.push_back({.name = last().text, .is_private = is_private_, .location = last().location});
}

void ScriptBuilder::set_result_type() { item_.functions[0].result = type_named(last()); }

void ScriptBuilder::add_parameter() {
  auto& parameters = item_.functions[0].parameters;
  if (find_named(parameters, last().text)) {
    error("duplicate-parameter", last().location, fmt::format("duplicate parameter name '{}'", last().text));
  }
  parameters.push_back({.name = last().text, .location = last().location});
}

void ScriptBuilder::set_parameter_type() { item_.functions[0].parameters.back().type = type_named(last()); }

void ScriptBuilder::set_priority() {
  const Expression priority = pop();
  if (priority.number < 1) error("bad-priority", priority.location, "a function's priority must be above 0");
  item_.functions[0].priority = priority.number;
}

void ScriptBuilder::set_function_body() { item_.functions[0].body = pop_statement(); }

void ScriptBuilder::add_global() {
  const Global* earlier = find_named(script_.globals, last().text);
  if (!earlier) earlier = find_named(item_.globals, last().text);
  if (earlier) {
    error("duplicate-global", last().location, fmt::format("duplicate global name '{}'", last().text),
          {{earlier->location, "it was first declared here"}});
  }
  item_.globals.push_back({.name = last().text, .is_private = is_private_, .location = last().location});
}

void ScriptBuilder::set_global_size() {
  const Expression size = pop();
  if (size.number < 1 || size.number > INT_MAX) {
    error("bad-array-size", size.location,
          fmt::format("array size out of range: it must be 1 to {}", INT_MAX));
  }
  item_.globals.back().size = size.number;
}

void ScriptBuilder::set_global_initial() {
  Global& global = item_.globals.back();
  global.initial = pop();
  if (global.size == 0 && !global.wraps) return;
  error("initialised-array", global.initial.location, "only scalar globals can be initialized");
}

void ScriptBuilder::add_embedded_code() {
  need_guru("embedded code");
  item_.embedded_code.push_back({last().text, last().location});
}

}  // namespace spile::syntax
