#include "compiler/ir/passes.hpp"

#include <algorithm>

#include "compiler/ir/effects.hpp"
#include "compiler/ir/steps.hpp"

namespace spile::ir {

void run_passes(abi::Bundle& bundle, const PassOptions& options) {
  if (options.timing) time_handlers(bundle);
  for (std::string& literal : bundle.program.strings) {
    if (literal.size() >= bundle.program.limits.max_string_length) {
      literal.resize(bundle.program.limits.max_string_length - 1);
    }
  }
  resolve_site_kinds(bundle);
  inline_calls(bundle);
  place_handlers(bundle, options);
  choose_tokens(bundle);
  bound_values(bundle);
  insert_locks(bundle);
}

bool needs_kernel(const abi::Bundle& bundle) {
  const std::vector<Effects> effects = effects_of(bundle.program);
  return std::any_of(bundle.handlers.begin(), bundle.handlers.end(), [&](const abi::Handler& handler) {
    return handler.placement != abi::Placement::host || effects[handler.body].reads_kernel;
  });
}

}  // namespace spile::ir
