#include "compiler/lowering/unit.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "compiler/lowering/procedure.hpp"
#include "compiler/regex/regex.hpp"
#include "compiler/semantics/effects/usage.hpp"
#include "compiler/semantics/program/intrinsics.hpp"
#include "compiler/syntax/parser.hpp"

namespace spile::lowering {
namespace {

std::size_t hash_of(const ir::Function& function) {
  std::size_t hash = 0;
  const auto mix = [&](std::uint64_t value) { hash = (hash ^ value) * 0x100000001b3; };
  for (const ir::Block& block : function.blocks) {
    for (const ir::Instruction& instruction : block.code) {
      mix(static_cast<std::uint64_t>(instruction.op));
      mix(instruction.subject);
      mix(instruction.detail);
      for (const ir::Operand& argument : instruction.arguments) mix(argument.value);
    }
    mix(block.end.value.value);
  }
  return hash;
}

}  // namespace

std::pair<ir::FunctionId, bool> FunctionSet::add(ir::Program& program, ir::Function function) {
  const std::size_t hash = hash_of(function);
  for (auto [entry, last] = by_hash_.equal_range(hash); entry != last; ++entry) {
    if (program.functions[entry->second] == function) return {entry->second, false};
  }
  program.functions.push_back(std::move(function));
  return {by_hash_.emplace(hash, program.functions.size() - 1)->second, true};
}

Unit::Unit(const semantics::Program& script, const semantics::Inputs& inputs, ir::Program& program)
    : script_(script), inputs_(inputs), tables_(program), globals_(script.globals.size(), ir::none) {
  program.limits = inputs.options.limits;
  for (const semantics::Procedure& procedure : script.procedures) {
    callees_.push_back(semantics::callees(procedure.body));
    bool aborts = false;
    syntax::walk(procedure.body, [&](const syntax::Expression& node) {
      const semantics::Intrinsic* intrinsic = semantics::called_intrinsic(node);
      aborts |= intrinsic && intrinsic->form == semantics::Intrinsic::Form::abort;
    });
    calls_abort_.push_back(aborts);
  }
  if (script.match_groups) {
    const std::vector<semantics::Usage> usage = semantics::global_usage(script);
    const auto& groups = *script.match_groups;
    if (std::any_of(groups.begin(), groups.end(), [&](semantics::GlobalId id) { return usage[id].read; })) {
      match_groups_.assign(groups.begin(), groups.end());
    }
  }
  for (const syntax::EmbeddedCode& code : script.embedded_code)
    program.embedded.push_back({.text = code.text, .position = position(code.location)});
  // Even an unused one may be set on the command line.
  for (semantics::GlobalId id = 0; id < script.globals.size(); ++id) {
    const semantics::Global& declared = script.globals[id];
    if (declared.origin == semantics::Origin::script && !declared.shape.is_array()) global(id);
  }
}

ir::Operand Unit::string(std::string_view literal) {
  const std::size_t most = program().limits.max_string_length - 1;
  return tables_.string(literal.substr(0, std::min(most, literal.find('\0'))));
}

ir::PositionId Unit::position(Location location) {
  const auto [entry, added] = positions_.try_emplace(std::uint64_t{location.view} << 32 | location.offset);
  if (!added) return entry->second;
  const source::Position place = inputs_.sources.position(location);
  const std::string token = location.known() ? syntax::describe_token(inputs_.sources, location) : "";
  return entry->second = tables_.position({std::string(place.file), place.line, place.column, token});
}

ir::GlobalId Unit::global(semantics::GlobalId id) {
  if (globals_[id] != ir::none) return globals_[id];
  const semantics::Global& declared = script_.globals[id];
  ir::Global shape = declared.shape;
  if (shape.type == ir::Type::nothing) {
    // It is unused, and a string accepts any value from the command line.
    shape.type = ir::Type::string;
    shape.capacity = 0;
    shape.wraps = false;
  }
  if (declared.initial.kind == syntax::ExpressionKind::string) shape.initial = string(declared.initial.text);
  if (declared.initial.kind == syntax::ExpressionKind::number) {
    shape.initial = ir::Operand::integer(declared.initial.number);
  }
  shape.settable = !shape.is_array() && !shape.per_hit && shape.type != ir::Type::stats;

  std::vector<ir::Global>& globals = program().globals;
  if (std::any_of(globals.begin(), globals.end(),
                  [&](const auto& other) { return other.name == shape.name; })) {
    shape.name += fmt::format(".{}", id);
  }
  globals.push_back(std::move(shape));
  return globals_[id] = globals.size() - 1;
}

std::vector<ir::GlobalId> Unit::script_globals() const {
  std::vector<ir::GlobalId> used;
  for (semantics::GlobalId id = 0; id < globals_.size(); ++id)
    if (globals_[id] != ir::none && script_.globals[id].origin == semantics::Origin::script)
      used.push_back(globals_[id]);
  return used;
}

ir::GlobalId Unit::own_global(const ir::Global& shape) {
  const auto [entry, added] = own_globals_.try_emplace(shape.name, program().globals.size());
  if (added) program().globals.push_back(shape);
  return entry->second;
}

ir::GlobalId Unit::abort_flag() { return own_global({.name = "__hit_aborted", .per_hit = true}); }

ir::FunctionId Unit::reserve_function() {
  program().functions.emplace_back();
  return program().functions.size() - 1;
}

ir::FunctionId Unit::pattern(const std::string& text) {
  if (const auto known = patterns_.find(text); known != patterns_.end()) return known->second;
  std::optional<regex::GroupGlobals> groups;
  if (!match_groups_.empty()) {
    groups = {global(match_groups_[0]), global(match_groups_[1]), global(match_groups_[2])};
  }
  return patterns_[text] = add_function(regex::compile(text, tables_, groups));
}

ir::FunctionId Unit::shared_function(ProcedureId procedure) {
  const auto [entry, added] = shared_.try_emplace(procedure);
  if (added) {
    entry->second = reserve_function();
    pending_.push_back(procedure);
  }
  return entry->second;
}

void Unit::lower_pending_functions() {
  SiteState anywhere{semantics::TargetValues(script_, inputs_)};
  while (!pending_.empty()) {
    const ProcedureId procedure = pending_.back();
    pending_.pop_back();
    ir::Function function = ProcedureLowering(*this, anywhere, procedure).lower_function();
    program().functions[shared_.at(procedure)] = std::move(function);
  }
}

const Unit::CallFacts& Unit::facts(ProcedureId procedure) {
  const auto [entry, added] = facts_.try_emplace(procedure);
  if (!added) return entry->second;
  bool aborts = calls_abort_[procedure];
  std::vector<bool> reached(callees_.size());
  for (std::vector<ProcedureId> open = callees_[procedure]; !open.empty();) {
    const ProcedureId next = open.back();
    open.pop_back();
    if (reached[next]) continue;
    reached[next] = true;
    aborts |= calls_abort_[next];
    open.insert(open.end(), callees_[next].begin(), callees_[next].end());
  }
  return entry->second = {reached[procedure], aborts};
}

}  // namespace spile::lowering
