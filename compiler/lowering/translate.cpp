#include "compiler/lowering/translate.hpp"

#include <fmt/core.h>

#include <tuple>

#include "compiler/debuginfo/catalog.hpp"
#include "compiler/lowering/procedure.hpp"
#include "compiler/semantics/analysis.hpp"

namespace spile::lowering {
namespace {

// Calls that are told apart by different keys need different arrays.
std::string kind_of_keys(const probes::Match& match) {
  if (!match.user_return || !match.user_return->by_frame) return "";
  return fmt::format("{}{}", match.user_return->by_goroutine ? "_by_goroutine" : "_by_frame",
                     match.user_return->follows_tail_calls() ? "_and_caller" : "");
}

// Only a call that was seen to begin tells a function's returns from those of its tail callees.
bool needs_entry(const probes::Match& match, const std::vector<const Expression*>& entries) {
  return !entries.empty() || (match.user_return && match.user_return->follows_tail_calls());
}

// Lowers each probe for each of its sites. Sites of one probe point whose code comes out equal share a
// handler, even if they came through different aliases.
class ProbeLowering {
 public:
  ProbeLowering(Unit& unit, abi::Bundle& bundle) : unit_(unit), bundle_(bundle) {}

  void lower(std::size_t index) {
    const semantics::Probe& probe = unit_.script().probes[index];
    const semantics::Procedure& procedure = unit_.script().procedures[probe.handler];
    source::Diagnostics& diagnostics = unit_.inputs().diagnostics;
    const semantics::AliasNotes through(diagnostics, probe.aliases);
    const std::size_t errors_before = diagnostics.error_count();
    const std::vector<const Expression*> entries = distinct_entry_expressions(procedure.body);

    std::optional<std::uint32_t> shared;
    for (const probes::Match& match : probe.matches) {
      const bool is_special = procedure.depends_on_site || (match.user_return && needs_entry(match, entries));
      const std::optional<std::uint32_t> handler =
          shared && !is_special ? shared : lower_site(index, match, entries);
      if (!is_special) shared = handler;
      // The other sites would mostly repeat the mistake.
      if (diagnostics.error_count() > errors_before) return;
      if (handler && match.user_return) {
        add_exits(match, *match.user_return, *handler);
      } else if (handler) {
        add_site(match, *handler);
      }
    }
  }

 private:
  // What the passes decide for a handler as a whole depends on all of this.
  using HandlerKind = std::tuple<ir::PositionId, std::size_t, bool>;

  std::optional<std::uint32_t> lower_site(std::size_t index, const probes::Match& match,
                                          const std::vector<const Expression*>& entries) {
    const semantics::Probe& probe = unit_.script().probes[index];
    const semantics::TargetValues values(unit_.script(), unit_.inputs(), index, match);
    std::optional<EntryStack> stack;
    if (needs_entry(match, entries)) {
      SiteState at_entry{values, true};
      if (const probes::Match* site = at_entry.values.entry_site()) {
        stack = {stack_name(probe, match), entries, match.user_return ? &*match.user_return : nullptr};
        ir::Function pushing = ProcedureLowering(unit_, at_entry, probe.handler).lower_entry_handler(*stack);
        if (!match.never) {
          add_register_saving(probe, *site, at_entry);
          add_companion(probe, *site, match, std::move(pushing));
        }
      } else if (match.user_return) {
        const std::string reason = match.site.point + " is left out, since its entry cannot be probed";
        unit_.inputs().diagnostics.warning("unresolved-probe-point", probe.location, reason);
        return std::nullopt;
      }
    }
    SiteState state{values};
    ir::Function body =
        ProcedureLowering(unit_, state, probe.handler).lower_handler(stack ? &*stack : nullptr);
    if (match.never) return std::nullopt;
    add_register_saving(probe, match, state);
    return add_handler(probe, match, std::move(body));
  }

  // Calls nest, so all the functions of a probe point can use one stack. Only two sites on the same function
  // need two, since their entries and their returns fire in the same order.
  std::string stack_name(const semantics::Probe& probe, const probes::Match& match) {
    const ir::PositionId point = unit_.position(probe.location);
    const std::size_t lane = sites_seen_[{point, match.site.point}]++;
    const std::size_t number =
        stacks_.try_emplace({probe.location.view, point, lane}, stacks_.size()).first->second;
    return fmt::format("__entry{}{}", number, kind_of_keys(match));
  }

  void add_register_saving(const semantics::Probe& probe, const probes::Match& match,
                           const SiteState& state) {
    if (!state.entry_registers.needed()) return;
    const std::optional<probes::Match> entry = unit_.inputs().resolver.entry_of(match);
    if (!entry) return;
    ir::Function saving{"save the registers at entry"};
    ir::Builder builder(unit_.tables(), saving);
    builder.position = unit_.position(probe.location);
    state.entry_registers.emit_saving(unit_.inputs().catalog.kernel().arch(), builder);
    builder.leave();
    add_companion(probe, *entry, match, std::move(saving));
  }

  void add_companion(const semantics::Probe& probe, const probes::Match& entry, const probes::Match& served,
                     ir::Function body) {
    add_site(entry, add_handler(probe, entry, std::move(body)));
    bundle_.sites.back().name = served.site.name;
    if (served.user_return) bundle_.sites.back().numbers = {served.user_return->function, 0};
  }

  // Their numbers are those of ReturnColumn.
  void add_exits(const probes::Match& match, const probes::UserReturn& user_return, std::uint32_t handler) {
    for (const abi::UserCodeEvent& exit : user_return.exits) {
      add_site(match, handler);
      bundle_.sites.back().event = exit;
      bundle_.sites.back().numbers = {user_return.function, exit.on_return ? 1 : 0};
    }
  }

  std::uint32_t add_handler(const semantics::Probe& probe, const probes::Match& match, ir::Function body) {
    const ir::PositionId position = unit_.position(probe.location);
    FunctionSet unshared;
    const bool runs_once = std::holds_alternative<abi::LifecycleEvent>(match.site.event);
    FunctionSet& bodies =
        runs_once ? unshared : bodies_[{position, match.site.event.index(), match.interruptible}];
    const auto [function, added] = bodies.add(bundle_.program, std::move(body));
    if (added) {
      handlers_[function] = bundle_.handlers.size();
      bundle_.handlers.push_back({function, position, match.interruptible});
    }
    return handlers_.at(function);
  }

  void add_site(const probes::Match& match, std::uint32_t handler) {
    bundle_.sites.push_back(match.site);
    bundle_.sites.back().handler = handler;
    if (auto* event = std::get_if<abi::PerfEvent>(&bundle_.sites.back().event))
      event->counter_number = semantics::counter_number(unit_.script(), event->counter).value_or(0);
  }

  Unit& unit_;
  abi::Bundle& bundle_;
  std::map<HandlerKind, FunctionSet> bodies_;
  std::unordered_map<ir::FunctionId, std::uint32_t> handlers_;
  std::map<std::pair<ir::PositionId, std::string>, std::size_t> sites_seen_;
  std::map<std::tuple<std::uint32_t, ir::PositionId, std::size_t>, std::size_t> stacks_;
};

}  // namespace

Translation translate(const std::vector<syntax::Script>& scripts, const semantics::Inputs& inputs) {
  const semantics::Program script = semantics::analyze(scripts, inputs);
  Translation translation{.notes = script.notes};
  if (inputs.diagnostics.error_count() > 0) return translation;

  Unit unit(script, inputs, translation.bundle.program);
  ProbeLowering probes(unit, translation.bundle);
  for (std::size_t index = 0; index < script.probes.size(); ++index) {
    if (!script.probes[index].is_elided) probes.lower(index);
  }
  unit.lower_pending_functions();
  translation.script_globals = unit.script_globals();
  return translation;
}

}  // namespace spile::lowering
