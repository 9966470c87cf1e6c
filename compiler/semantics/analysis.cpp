#include "compiler/semantics/analysis.hpp"

#include <algorithm>

#include "compiler/semantics/effects/embedded_code.hpp"
#include "compiler/semantics/effects/usage.hpp"
#include "compiler/semantics/linking/linker.hpp"
#include "compiler/semantics/linking/system_calls.hpp"
#include "compiler/semantics/passes/checks.hpp"
#include "compiler/semantics/passes/display.hpp"
#include "compiler/semantics/passes/elision.hpp"
#include "compiler/semantics/passes/specialization.hpp"
#include "compiler/semantics/passes/types.hpp"
#include "compiler/semantics/sites/folding.hpp"
#include "compiler/semantics/sites/former_names.hpp"
#include "compiler/semantics/sites/language_strings.hpp"

namespace spile::semantics {
namespace {

void for_each_unknown_call(const Program& program, source::Diagnostics& diagnostics,
                           const std::function<void(const Expression&)>& visit) {
  for (const Procedure& procedure : program.procedures) {
    if (!procedure.is_live) continue;
    const AliasNotes through(diagnostics, program, procedure);
    syntax::walk(procedure.body, [&](const Expression& node) {
      if (node.kind == ExpressionKind::call && !called_procedure(node) && !called_intrinsic(node))
        visit(node);
    });
  }
}

void display_unread_globals(Program& program, Library& library, Linker& linker) {
  const std::vector<Usage> usage = global_usage(program);
  const std::vector<GlobalId> order = linker.globals_by_first_use();
  for (const GlobalId id : order) {
    const Global& global = program.globals[id];
    if (global.origin != Origin::script || !usage[id].written || usage[id].observed) continue;
    const syntax::Script& display = *library.add_generated("<display>", display_probe(global.shape)).script;
    const std::size_t probe = program.probes.size();
    linker.link_probe(display.probes.front(), linker.file_of(id));
    program.procedures[program.probes[probe].handler].displayed = id;
  }
}

}  // namespace

Program analyze(const std::vector<syntax::Script>& scripts, const Inputs& inputs) {
  source::Diagnostics& diagnostics = inputs.diagnostics;
  const auto is_sound = [&] { return diagnostics.error_count() == 0; };
  Program program{Origins(inputs.sources)};
  Library library(scripts, inputs, program.origins);
  Linker linker(program, library, inputs);
  linker.link_scripts();

  // After a mistake, code may look unused only because its user is missing.
  bool warns = is_sound() && !inputs.options.unoptimized;
  for_each_unknown_call(program, diagnostics, [&](const Expression& /*call*/) { warns = false; });
  if (warns) {
    linker.warn_of_unused_functions();
    warn_of_outdated_system_calls(program, diagnostics);
    warn_of_idle_variables(
        program, [&](const std::string& name) { return library.function_index().contains(name); },
        diagnostics);
  }
  // Elision comes first so that no site is asked about an alias's unused variables.
  elide(program, inputs, warns ? Elision::with_warnings : Elision::quiet);
  specialize(program, inputs);
  elide(program, inputs, Elision::quiet);
  for_each_unknown_call(program, diagnostics,
                        [&](const Expression& call) { linker.report_unknown_function(call); });

  if (is_sound()) mark_language_strings(program, inputs);

  // As in SystemTap, code under `if (0)` still has a say in types.
  infer_types(program, diagnostics, Typing::partial);
  for (Procedure& procedure : program.procedures) {
    if (procedure.is_live) fold_conditions(procedure.body);
  }
  elide(program, inputs, Elision::quiet);
  rename_former_members(program, inputs);
  settle_constants(program, inputs);
  check_guru_code(program, inputs);
  if (!is_sound()) return program;

  infer_types(program, diagnostics, Typing::complete);
  declare_aggregates(program, diagnostics);
  check_iterations(program, diagnostics);
  if (!is_sound()) return program;

  if (std::all_of(program.probes.begin(), program.probes.end(),
                  [](const Probe& probe) { return probe.is_elided; })) {
    diagnostics.error("no-probes", {}, "no probes found");
  } else if (inputs.options.display_globals) {
    display_unread_globals(program, library, linker);
    infer_types(program, diagnostics, Typing::complete);
  }
  return program;
}

}  // namespace spile::semantics
