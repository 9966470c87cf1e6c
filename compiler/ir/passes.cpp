#include "compiler/ir/passes.hpp"

#include <algorithm>

#include "compiler/ir/effects.hpp"
#include "compiler/ir/steps.hpp"

namespace spile::ir {

void run_passes(abi::Bundle& bundle, const PassOptions& options) {
  const auto run = [&](std::string_view name, const std::function<void(abi::Bundle&)>& pass) {
    pass(bundle);
    if (options.after_pass) options.after_pass(name);
  };
  if (options.timing) run("timing", time_handlers);
  for (std::string& literal : bundle.program.strings) {
    if (literal.size() >= bundle.program.limits.max_string_length) {
      literal.resize(bundle.program.limits.max_string_length - 1);
    }
  }
  run("site kinds", resolve_site_kinds);
  run("inlining", inline_calls);
  run("statistics", note_statistics);
  run("placement", [&](abi::Bundle& placed) { place_handlers(placed, options); });
  if (options.merges) run("merging", plan_merging);
  run("stacks", choose_tokens);
  run("bounds", bound_strings);
  run("locks", [&](abi::Bundle& locked) { insert_locks(locked, options); });
}

bool needs_kernel(const abi::Bundle& bundle) {
  const std::vector<Effects> effects = effects_of(bundle.program);
  return std::any_of(bundle.handlers.begin(), bundle.handlers.end(), [&](const abi::Handler& handler) {
    return handler.placement != abi::Placement::host || effects[handler.body].reads_kernel;
  });
}

}  // namespace spile::ir
