#include "compiler/semantics/listing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "compiler/semantics/effects/usage.hpp"
#include "compiler/semantics/linking/linker.hpp"
#include "compiler/semantics/passes/specialization.hpp"
#include "compiler/semantics/passes/types.hpp"
#include "compiler/semantics/sites/target_values.hpp"
#include "compiler/syntax/printer.hpp"

namespace spile::semantics {
namespace {

using Names = std::vector<std::string>;

bool is_internal(const std::string& name) {
  return name.starts_with('_') || name.find("._") != std::string::npos;
}

Names list_points(const std::vector<syntax::Script>& scripts, Library& library, const Inputs& inputs) {
  std::set<std::string> names;
  Names notes;
  for (const syntax::Script& script : scripts) {
    for (const syntax::Probe& probe : script.probes) {
      for (const Expansion& expansion : expand_points(probe.points, library, inputs, notes)) {
        for (const probes::Match& match : expansion.matches) names.insert(match.site.name);
      }
    }
  }
  return {names.begin(), names.end()};
}

Names script_variables(const Procedure& handler) {
  Names variables;
  const std::vector<Usage> usage = local_usage(handler);
  for (std::size_t n = 0; n < usage.size(); ++n) {
    const Local& local = handler.locals[n];
    if (!usage[n].written || local.name.starts_with("__")) continue;
    variables.push_back(fmt::format("{}:{}", local.name, type_name(local.type)));
  }
  return variables;
}

// A return probe can also read what its entry can.
void add_target_variables(const probes::Match& match, const probes::Resolver& resolver, Names& variables) {
  const auto add = [&](const probes::Match& site) {
    if (!site.scope) return;
    for (std::string& variable : target::list_variables(*site.scope)) {
      if (std::find(variables.begin(), variables.end(), variable) == variables.end()) {
        variables.push_back(std::move(variable));
      }
    }
  };
  add(match);
  if (!match.is_return) return;
  if (const std::optional<probes::Match> entry = resolver.entry_of(match)) add(*entry);
}

// Lists a variable only if all the sites of a name have it.
Names list_points_with_variables(const Program& program, const probes::Resolver& resolver) {
  std::map<std::string, Names> points;
  for (const Probe& probe : program.probes) {
    if (program.origins.of(probe.location) != Origin::script) continue;
    const Names from_aliases = script_variables(program.procedures[probe.handler]);
    for (const probes::Match& match : probe.matches) {
      Names variables = from_aliases;
      add_target_variables(match, resolver, variables);
      Names& common = points.try_emplace(match.site.name, variables).first->second;
      std::erase_if(common, [&](const std::string& variable) {
        return std::find(variables.begin(), variables.end(), variable) == variables.end();
      });
    }
  }
  Names lines;
  for (const auto& [name, variables] : points) {
    lines.push_back(name);
    for (const std::string& variable : variables) lines.back() += " " + variable;
  }
  return lines;
}

std::string signature(const Procedure& function) {
  std::string parameters;
  for (std::size_t n = 0; n < function.parameter_count; ++n) {
    const Local& parameter = function.locals[n];
    parameters += fmt::format("{}{}:{}", n == 0 ? "" : ", ", parameter.name, type_name(parameter.type));
  }
  return fmt::format("{}:{} ({})", function.name, type_name(function.result), parameters);
}

}  // namespace

Names list_probes(const std::vector<syntax::Script>& scripts, const Inputs& inputs, bool with_variables) {
  Program program{Origins(inputs.sources)};
  Library library(scripts, inputs, program.origins);
  if (!with_variables) return list_points(scripts, library, inputs);
  Linker linker(program, library, inputs);
  linker.sets_all_variables = true;
  linker.link_scripts();
  specialize(program, inputs);
  infer_types(program, inputs.diagnostics, Typing::partial);
  return list_points_with_variables(program, inputs.resolver);
}

Names list_aliases(const Inputs& inputs, bool with_internal) {
  Origins origins(inputs.sources);
  Library library({}, inputs, origins);
  library.add_packages();
  Names lines;
  for (const auto& [name, files] : library.alias_index()) {
    if (!with_internal && is_internal(name)) continue;
    for (const Definition<syntax::Alias>& alias : library.aliases(name)) {
      const bool is_epilogue = is_empty(alias.item->prologue) && !is_empty(alias.item->epilogue);
      std::string points;
      for (const syntax::ProbePoint& point : alias.item->points) {
        points += (points.empty() ? "" : ", ") + syntax::to_text(point);
      }
      lines.push_back(fmt::format("{} {} {}", name, is_epilogue ? "+=" : "=", points));
    }
  }
  return lines;
}

Names list_functions(const Inputs& inputs, bool with_internal) {
  Program program{Origins(inputs.sources)};
  Library library({}, inputs, program.origins);
  Linker linker(program, library, inputs);
  std::vector<ProcedureId> functions;
  for (const auto& [name, files] : library.function_index()) {
    if (!with_internal && is_internal(name)) continue;
    for (const Origin origin : {Origin::library, Origin::tapset}) {
      for (const auto& function : library.functions(name, origin)) {
        functions.push_back(linker.link_function(function));
      }
    }
  }
  infer_types(program, inputs.diagnostics, Typing::partial);
  std::set<std::string> lines;
  for (const ProcedureId id : functions) lines.insert(signature(program.procedures[id]));
  return {lines.begin(), lines.end()};
}

}  // namespace spile::semantics
