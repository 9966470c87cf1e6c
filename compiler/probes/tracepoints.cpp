// kernel.trace, whose arguments go by name, and kernel.tracepoint, whose arguments go by position.
#include <fmt/core.h>

#include <set>

#include "compiler/probes/kernel_code.hpp"
#include "compiler/probes/system_calls.hpp"
#include "platform/base/text.hpp"

namespace spile::probes {
namespace {

using debuginfo::Binary;

struct Wanted {
  std::string system;  // empty for any
  std::string name;
};

Wanted parse_wanted(const std::string& text) {
  const std::size_t colon = text.find(':');
  if (colon == std::string::npos) return {"", text};
  return {text.substr(0, colon), text.substr(colon + 1)};
}

bool add_tracepoints(const Request& request, Binary& binary, const Wanted& wanted) {
  const bool by_position = request.has("tracepoint");
  bool found = false;
  for (const std::string_view name : binary.tracepoints(wanted.name)) {
    std::optional<debuginfo::Prototype> prototype = binary.tracepoint(name);
    if (!prototype) continue;
    const std::string system = binary.tracepoint_system(name);
    if (!wanted.system.empty() && !system.empty() && !matches(wanted.system, system)) continue;
    // With the subsystem unknown, "sched:*" would take every tracepoint.
    if (system.empty() && !wanted.system.empty() && wanted.system != "*" && wanted.name.starts_with('*') &&
        !matches(wanted.system + "_*", name))
      continue;
    if (by_position)
      for (std::size_t i = 0; i < prototype->parameters.size(); ++i)
        prototype->parameters[i].name = fmt::format("arg{}", i + 1);

    Match& match = request.add(abi::TracepointEvent{binary.name(), std::string(name)});
    const std::string full_name = system.empty() ? std::string(name) : fmt::format("{}:{}", system, name);
    match.site.point = to_string(with_argument(request.point, request.point.back().name, full_name));
    match.site.module = binary.name();
    match.scope = binary.scope_of_arguments(*prototype);
    match.strings = {{"$$name", std::string(name)}, {"$$system", system}};
    found = true;
  }
  return found;
}

// Reading the types of every module takes too long, so only those with a related name are searched.
std::set<std::string> likely_modules(debuginfo::Kernel& kernel, const Wanted& wanted) {
  constexpr std::size_t shortest_stem = 3;
  std::set<std::string> names;
  for (const std::string& text : {wanted.system, wanted.name}) {
    const std::string stem = text.substr(0, text.find_first_not_of("abcdefghijklmnopqrstuvwxyz"));
    const std::string word = text.substr(0, text.find_first_of("_*?["));
    if (word.size() < shortest_stem) continue;
    for (std::string& name : kernel.module_names("*" + (stem.size() < shortest_stem ? word : stem) + "*"))
      names.insert(std::move(name));
  }
  return names;
}

void resolve_tracepoint(const Request& request) {
  const Wanted wanted = parse_wanted(*request.text(request.point.back().name));
  const bool names_a_call = wanted.name.starts_with("sys_enter_") || wanted.name.starts_with("sys_exit_");
  const bool is_of_calls = wanted.system == "syscalls" || (wanted.system.empty() && names_a_call);
  if (is_of_calls && request.has("kernel") && request.has("trace") &&
      add_system_call_events(request, wanted.name))
    return;
  const std::vector<Binary*> binaries = find_kernel_binaries(request);
  if (binaries.size() == 1 && !binaries[0]->has_btf())
    fail(fmt::format("tracepoints need BTF, and {} has none (CONFIG_DEBUG_INFO_BTF)", binaries[0]->name()));
  bool found = false;
  for (Binary* binary : binaries) found |= add_tracepoints(request, *binary, wanted);
  if (!found && !request.has("module")) {
    debuginfo::Kernel& kernel = request.catalog.kernel();
    for (const std::string& name : likely_modules(kernel, wanted))
      if (Binary* module = kernel.module(name)) found |= add_tracepoints(request, *module, wanted);
  }
  if (!found) {
    fail(fmt::format("no tracepoint \"{}\"", *request.text(request.point.back().name)),
         similar(wanted.name, binaries[0]->tracepoints("*")));
  }
}

}  // namespace

std::vector<Rule> tracepoint_rules() {
  return {{{"{kernel,module(string)}.{trace,tracepoint}(string)"}, resolve_tracepoint}};
}

}  // namespace spile::probes
