#include "compiler/semantics/linking/system_calls.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "compiler/syscalls/prologues.hpp"

namespace spile::semantics {
namespace {

bool is_system_call(const Expansion& expansion) {
  return std::any_of(expansion.matches.begin(), expansion.matches.end(),
                     [](const probes::Match& match) { return match.system_call != nullptr; });
}

std::set<std::string> variables_named(const syntax::Probe& probe, const std::vector<Expansion>& expansions) {
  std::set<const Statement*> bodies{&probe.body};
  for (const Expansion& expansion : expansions) {
    for (const PointUse& use : expansion.path)
      if (use.alias.item) bodies.insert({&use.alias.item->prologue, &use.alias.item->epilogue});
  }
  std::set<std::string> names;
  for (const Statement* body : bodies) {
    syntax::walk(*body, [&](const Expression& node) {
      if (node.kind == ExpressionKind::variable) names.insert(node.text);
    });
  }
  return names;
}

// `syscall.execve` covers 32-bit programs too, so `syscall.compat_execve` beside it must add nothing.
void drop_repeated_variants(std::vector<Expansion>& expansions) {
  std::map<std::pair<const syscalls::Variant*, bool>, std::string> first_names;
  for (Expansion& expansion : expansions) {
    const std::string written = dotted_name(*expansion.path.back().point);
    const auto is_for_32_bits = [](const std::string& name) {
      return name.find("compat_") != std::string::npos;
    };
    std::erase_if(expansion.matches, [&](const probes::Match& match) {
      if (!match.system_call) return false;
      const auto [first, added] = first_names.try_emplace({match.system_call, match.is_return}, written);
      return !added && is_for_32_bits(written) != is_for_32_bits(first->second);
    });
  }
}

}  // namespace

void add_system_call_aliases(std::vector<Expansion>& expansions, const syntax::Probe& probe, Library& library,
                             bool all_variables) {
  if (std::none_of(expansions.begin(), expansions.end(), is_system_call)) return;
  drop_repeated_variants(expansions);
  const std::set<std::string> named = variables_named(probe, expansions);
  syscalls::Prologues prologues(
      [&](const std::string& name) { return all_variables || named.contains(name); });

  constexpr std::size_t no_alias = SIZE_MAX;
  std::map<std::pair<std::size_t, std::size_t>, Expansion> parts;  // by expansion and alias
  for (std::size_t index = 0; index < expansions.size(); ++index) {
    for (probes::Match& match : expansions[index].matches) {
      const std::size_t alias =
          match.system_call ? prologues.add(*match.system_call, match.is_return) : no_alias;
      Expansion& part = parts[{index, alias}];
      if (part.path.empty()) part.path = expansions[index].path;
      part.matches.push_back(std::move(match));
    }
  }

  const ScriptFile& file = library.add_generated("<system calls>", prologues.library());
  expansions.clear();
  for (auto& [key, part] : parts) {
    if (key.second != no_alias) {
      const syntax::Alias& alias = file.script->aliases[key.second];
      part.path.back().alias = {&alias, &file};
      part.path.back().name = dotted_name(*part.path.back().point);
      part.path.push_back({alias.points.data()});
    }
    expansions.push_back(std::move(part));
  }
}

void warn_of_outdated_system_calls(const Program& program, source::Diagnostics& diagnostics) {
  std::map<std::string_view, Location> probed;
  for (const Probe& probe : program.probes) {
    for (const probes::Match& match : probe.matches)
      if (match.system_call) probed.try_emplace(match.system_call->call->name, probe.location);
  }
  for (const auto& [old_call, successor] : {std::pair{"open", "openat"}, {"fork", "clone"}}) {
    const auto found = probed.find(old_call);
    if (found == probed.end() || probed.contains(successor)) continue;
    diagnostics.warning(
        "outdated-system-call", found->second,
        fmt::format("the C library's {0}() now makes the system call {1}, which syscall.{0} does "
                    "not see; probe syscall.{1} too",
                    old_call, successor));
  }
}

}  // namespace spile::semantics
