#include "compiler/semantics/linking/linker.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "compiler/regex/regex.hpp"
#include "compiler/semantics/linking/binding.hpp"
#include "compiler/semantics/linking/system_calls.hpp"
#include "compiler/semantics/program/intrinsics.hpp"
#include "compiler/source/other_tracers.hpp"
#include "compiler/source/spelling.hpp"
#include "platform/base/text.hpp"

namespace spile::semantics {
namespace {

struct HookSignature {
  const char* name;
  std::size_t arity;
};
// In the order of Hook.
constexpr HookSignature hook_signatures[] = {
    {"__print_histogram", 6},   {"__sprint_histogram", 6},   {"__check_memory", 3},
    {"__print_memory", 5},      {"__sprint_memory", 5},      {"__check_user_memory", 3},
    {"__print_user_memory", 5}, {"__sprint_user_memory", 5}, {"__percentile_bucket", 1},
    {"__percentile_value", 3},  {"__percentile_rank", 3},
};

ir::Type to_type(syntax::TypeName name) {
  if (name == syntax::TypeName::unspecified) return ir::Type::nothing;
  return name == syntax::TypeName::string ? ir::Type::string : ir::Type::integer;
}

bool contains(const Statement& body, bool (*is_wanted)(const Statement&)) {
  return is_wanted(body) || std::any_of(body.children.begin(), body.children.end(),
                                        [&](const Statement& child) { return contains(child, is_wanted); });
}

bool may_pass_on(const syntax::Function& function) {
  return contains(function.body, [](const Statement& statement) {
    return statement.kind == StatementKind::next || statement.text.find("STAP_NEXT") != std::string::npos;
  });
}

std::int64_t priority(const Definition<syntax::Function>& function) {
  return function.item->priority.value_or(function.file->origin == Origin::script ? 0 : 1);
}

Expression guard_call(const probes::Guard& guard) {
  Expression call{.kind = ExpressionKind::call, .text = guard.function};
  for (const probes::Argument& argument : guard.arguments) {
    if (const auto* text = std::get_if<std::string>(&argument)) {
      call.operands.push_back({.kind = ExpressionKind::string, .text = *text});
    } else {
      call.operands.push_back(make_number(std::get<std::int64_t>(argument), {}));
    }
  }
  return guard.at_entry ? wrap(ExpressionKind::entry, std::move(call)) : call;
}

bool can_share_handler(const probes::Match& left, const probes::Match& right) {
  return left.guard == right.guard && left.is_return == right.is_return && left.never == right.never &&
         left.interruptible == right.interruptible && left.site.event.index() == right.site.event.index();
}

std::string included_headers(std::string_view code) {
  std::string headers;
  for (std::size_t at = 0; (at = code.find("#include", at)) != std::string_view::npos; ++at) {
    const std::string_view line = code.substr(at, code.find('\n', at) - at);
    const std::size_t open = line.find('<'), close = line.find('>');
    if (open < close && close != std::string_view::npos) headers += line.substr(open, close - open + 1);
  }
  return headers;
}

// Stands for the tapset as a whole, when the compiler itself asks for a name.
const ScriptFile& any_tapset_file() {
  static const syntax::Script empty;
  static const ScriptFile file{Origin::tapset, nullptr, &empty};
  return file;
}

}  // namespace

void Linker::link_scripts() {
  for (const ScriptFile* file : library_.scripts()) {
    check_definitions(*file->script, inputs_.diagnostics);
    reach(*file);
  }
  finish();
  link_match_groups();
}

void Linker::link_probe(const syntax::Probe& probe, const ScriptFile& file) {
  add_probes(probe, file);
  finish();
}

ProcedureId Linker::link_function(Definition<syntax::Function> function) {
  const ProcedureId id = procedure_for({function});
  finish();
  return id;
}

void Linker::finish() {
  while (!pending_files_.empty() || !pending_functions_.empty()) {
    if (!pending_files_.empty()) {
      const ScriptFile& file = *pending_files_.front();
      pending_files_.pop_front();
      for (const syntax::Probe& probe : file.script->probes) add_probes(probe, file);
    } else {
      define(pending_functions_.front());
      pending_functions_.pop_front();
    }
  }
}

void Linker::reach(const ScriptFile& file) {
  if (!reached_.insert(&file).second) return;
  for (const syntax::Global& global : file.script->globals) declare(global, file);
  for (const syntax::EmbeddedCode& code : file.script->embedded_code) {
    program_.embedded_code.push_back(code);
    program_.included_headers += included_headers(code.text);
  }
  pending_files_.push_back(&file);
}

void Linker::declare(const syntax::Global& declaration, const ScriptFile& file) {
  Global global{.initial = declaration.initial, .location = declaration.location, .origin = file.origin};
  global.shape = {.name = declaration.name,
                  .type = ir::Type::nothing,
                  .capacity = static_cast<std::uint32_t>(declaration.size),
                  .wraps = declaration.wraps,
                  .per_hit = file.origin == Origin::tapset && declaration.name.starts_with("__hit_")};
  if (declaration.initial.present()) {
    const bool is_string = declaration.initial.kind == ExpressionKind::string;
    global.shape.type = is_string ? ir::Type::string : ir::Type::integer;
    global.arity_location = declaration.location;
  }
  if (file.origin == Origin::script && !declaration.is_private) {
    const syntax::Global& first = *library_.globals(declaration.name, Origin::script)[0].item;
    if (&first != &declaration) {
      inputs_.diagnostics.error("conflicting-globals", declaration.location,
                                fmt::format("the global '{}' is declared twice", declaration.name),
                                {{first.location, "it was first declared here"}});
    }
  }
  globals_[&declaration] = program_.globals.size();
  global_files_.push_back(&file);
  program_.globals.push_back(std::move(global));
}

std::optional<GlobalId> Linker::find_global(const std::string& name, const ScriptFile& file, bool in_alias) {
  const auto chosen = [&](const syntax::Global& global, const ScriptFile& owner) {
    reach(owner);
    const GlobalId id = globals_.at(&global);
    if (std::find(used_globals_.begin(), used_globals_.end(), id) == used_globals_.end())
      used_globals_.push_back(id);
    return id;
  };
  for (const syntax::Global& global : file.script->globals) {
    if (global.name == name && (global.is_private || file.origin != Origin::library)) {
      return chosen(global, file);
    }
  }
  for (const Origin origin : {Origin::script, Origin::library, Origin::tapset}) {
    const bool is_visible =
        file.origin != Origin::tapset || origin == Origin::tapset || (in_alias && origin == Origin::script);
    if (!is_visible) continue;
    const auto found = library_.globals(name, origin);
    if (!found.empty()) return chosen(*found[0].item, *found[0].file);
  }
  return std::nullopt;
}

std::optional<GlobalId> Linker::find_tapset_global(const std::string& name) {
  return find_global(name, any_tapset_file(), false);
}

// A match records its groups only if the program has a way to read them.
void Linker::link_match_groups() {
  const auto find = [&](std::string_view name, ir::Type type) -> std::optional<GlobalId> {
    for (GlobalId id = 0; id < program_.globals.size(); ++id) {
      ir::Global& shape = program_.globals[id].shape;
      if (!shape.per_hit || shape.name != name) continue;
      shape.type = type;
      return id;
    }
    return std::nullopt;
  };
  const auto subject = find(regex::subject_global, ir::Type::string);
  const auto count = find(regex::count_global, ir::Type::integer);
  const auto bounds = find(regex::bounds_global, ir::Type::string);
  if (subject && count && bounds) program_.match_groups = {*subject, *count, *bounds};
}

std::optional<ProcedureId> Linker::find_function(const std::string& name, std::size_t arity,
                                                 const ScriptFile& file) {
  Overloads overloads;
  const auto add = [&](const Definition<syntax::Function>& function) {
    if (function.item->parameters.size() != arity) return;
    const auto runs_later = [&](const auto& other) { return priority(other) > priority(function); };
    overloads.insert(std::find_if(overloads.begin(), overloads.end(), runs_later), function);
  };
  for (const syntax::Function& function : file.script->functions) {
    if (function.is_private && function.name == name) add({&function, &file});
  }
  // The tapset relies on its own functions, whatever the user's namesakes do, unless it gives one a priority.
  const bool is_tapset = file.origin == Origin::tapset;
  if (is_tapset) {
    for (const auto& function : library_.functions(name, Origin::tapset)) add(function);
  }
  if (!is_tapset || overloads.empty() || overloads[0].item->priority) {
    for (const Origin origin : {Origin::script, Origin::library, Origin::tapset}) {
      for (const auto& function : library_.functions(name, origin)) add(function);
    }
  }
  if (overloads.empty()) {
    const bool may_be_in_package = !is_tapset && !find_intrinsic(name) && library_.add_packages();
    return may_be_in_package ? find_function(name, arity, file) : std::nullopt;
  }

  for (const auto& function : overloads) called_.insert(function.item);
  const auto last = std::find_if(overloads.begin(), overloads.end(),
                                 [](const auto& function) { return !may_pass_on(*function.item); });
  if (last != overloads.end()) overloads.erase(last + 1, overloads.end());
  return procedure_for(overloads);
}

bool Linker::link_hook(Hook hook, Location user) {
  if (program_.hooks.contains(hook)) return true;
  const HookSignature& signature = hook_signatures[static_cast<std::size_t>(hook)];
  const std::optional<ProcedureId> id = find_function(signature.name, signature.arity, any_tapset_file());
  if (!id) {
    inputs_.diagnostics.error("incomplete-tapset", user,
                              fmt::format("this needs the tapset's function '{}'", signature.name));
    return false;
  }
  for (std::size_t n = 0; n < signature.arity; ++n)
    program_.procedures[*id].locals[n].type = ir::Type::integer;
  program_.hooks[hook] = *id;
  return true;
}

ProcedureId Linker::procedure_for(const Overloads& overloads) {
  std::vector<const syntax::Function*> key;
  for (const auto& function : overloads) key.push_back(function.item);
  const auto [entry, added] = functions_.try_emplace(std::move(key), program_.procedures.size());
  if (!added) return entry->second;

  const syntax::Function& function = *overloads[0].item;
  Procedure& procedure = program_.procedures.emplace_back();
  procedure.name = function.name;
  procedure.location = function.location;
  procedure.origin = overloads[0].file->origin;
  procedure.is_function = true;
  procedure.result = to_type(function.result);
  procedure.returns_value =
      procedure.result != ir::Type::nothing || contains(function.body, [](const Statement& statement) {
        return statement.kind == StatementKind::return_value && !statement.expressions.empty();
      });
  procedure.parameter_count = function.parameters.size();
  for (const syntax::Parameter& parameter : function.parameters) {
    procedure.locals.push_back({parameter.name, parameter.location, to_type(parameter.type)});
  }
  reach(*overloads[0].file);
  pending_functions_.push_back({entry->second, overloads});
  return entry->second;
}

void Linker::define(const PendingFunction& pending) {
  const auto [function, file] = pending.overloads[0];
  Procedure& procedure = program_.procedures[pending.id];
  Binder binder(*this, program_, procedure, inputs_.diagnostics);
  procedure.body = binder.bind(function->body, *file);
  if (pending.overloads.size() > 1) {
    binder.pass_on_to(procedure_for({pending.overloads.begin() + 1, pending.overloads.end()}));
  }
}

void Linker::add_probes(const syntax::Probe& probe, const ScriptFile& file) {
  std::vector<Expansion> expansions = expand_points(probe.points, library_, inputs_, program_.notes);
  add_system_call_aliases(expansions, probe, library_, sets_all_variables);
  for (Expansion& expansion : expansions) {
    std::vector<std::vector<probes::Match>> groups;
    for (probes::Match& match : expansion.matches) {
      auto group = std::find_if(groups.begin(), groups.end(),
                                [&](const auto& members) { return can_share_handler(members[0], match); });
      if (group == groups.end()) group = groups.emplace(groups.end());
      group->push_back(std::move(match));
    }
    for (std::vector<probes::Match>& group : groups) add_probe(probe, file, expansion.path, std::move(group));
  }
}

// The handler is `if (guard) if (conditions...) { prologues... body epilogues... }`, where the alias that is
// nearest to the built-in point is outermost.
void Linker::add_probe(const syntax::Probe& written, const ScriptFile& file,
                       const std::vector<PointUse>& path, std::vector<probes::Match> matches) {
  const Location location = path[0].point->location;
  const Probe& probe = program_.probes.emplace_back(
      Probe{program_.procedures.size(), std::move(matches), location, alias_notes(path)});
  Procedure& procedure = program_.procedures.emplace_back();
  procedure.name = "probe " + dotted_name(*path[0].point);
  procedure.location = location;
  procedure.origin = program_.origins.of(location);
  procedure.probe = program_.probes.size() - 1;

  const AliasNotes through(inputs_.diagnostics, probe.aliases);
  Binder binder(*this, program_, procedure, inputs_.diagnostics, &written.body);
  const std::size_t alias_count = path.size() - 1;
  Statement body = make_block(written.body.location);
  for (std::size_t n = alias_count; n-- > 0;) {
    reach(*path[n].alias.file);
    body.children.push_back(binder.bind_alias(path[n].alias.item->prologue, *path[n].alias.file));
  }
  body.children.push_back(binder.bind(written.body, file));
  for (std::size_t n = 0; n < alias_count; ++n) {
    body.children.push_back(binder.bind_alias(path[n].alias.item->epilogue, *path[n].alias.file));
  }
  for (std::size_t n = 0; n < path.size(); ++n) {
    const Expression& condition = path[n].point->condition;
    if (!condition.present()) continue;
    const ScriptFile& owner = n == 0 ? file : *path[n - 1].alias.file;
    body = make_if(binder.bind_condition(condition, owner), std::move(body));
  }
  if (const std::optional<probes::Guard>& guard = probe.matches[0].guard) {
    body = binder.guard(guard_call(*guard), any_tapset_file(), std::move(body));
  }
  procedure.body = std::move(body);
}

void Linker::warn_of_unused_functions() const {
  for (const ScriptFile* file : library_.scripts()) {
    for (const syntax::Function& function : file->script->functions) {
      if (called_.contains(&function)) continue;
      inputs_.diagnostics.warning("unused-function", function.location,
                                  fmt::format("Eliding unused function '{}'", function.name));
    }
  }
}

void Linker::report_unknown_function(const Expression& call) {
  std::vector<source::Note> namesakes;
  const auto add = [&](const syntax::Function& function) {
    namesakes.push_back({function.location, fmt::format("this one takes {}", function.parameters.size())});
  };
  for (const Origin origin : {Origin::script, Origin::library, Origin::tapset}) {
    for (const auto& function : library_.functions(call.text, origin)) add(*function.item);
  }
  if (!namesakes.empty() || find_intrinsic(call.text)) {
    const std::size_t count = call.operands.size();
    return inputs_.diagnostics.error(
        "wrong-argument-count", call.location,
        fmt::format("no function '{}' takes {} argument{}", call.text, count, count == 1 ? "" : "s"),
        std::move(namesakes));
  }
  std::vector<std::string> names = {"print", "println", "printf", "printd", "sprint", "sprintf"};
  for (const auto& [name, files] : library_.function_index()) {
    if (name != call.text && (!name.starts_with("__") || call.text.starts_with("_"))) names.push_back(name);
  }
  std::vector<source::Note> advice = source::advice_for_word(call.text);
  inputs_.diagnostics.error("unknown-function", call.location,
                            fmt::format("unresolved function '{}'", call.text),
                            advice.empty() ? source::did_you_mean(call.text, names) : advice);
}

}  // namespace spile::semantics
