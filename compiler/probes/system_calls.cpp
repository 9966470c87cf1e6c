// kernel.syscall and the syscall.* families. A call has a site for each number under which 64-bit and 32-bit
// programs make it. What differs between sites is in their numbers, so that many can share a handler.
#include "compiler/probes/system_calls.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "compiler/probes/system_call_scopes.hpp"
#include "compiler/syscalls/layout.hpp"
#include "compiler/syscalls/numbers.hpp"
#include "platform/base/text.hpp"

namespace spile::probes {
namespace {

using abi::SystemCallEvent;
using syscalls::Call;
using syscalls::Variant;

// With more sites than this, all get the guard if one needs it, so that they still share one handler.
constexpr std::size_t few_sites = 12;

// `variant` is null for kernel.syscall.
Match make_match(const Request& request, const SystemCallEvent& event, std::string_view name,
                 const Variant* variant) {
  const bool on_return = request.has("return");
  Point point{{"kernel"}, {"syscall", name.empty() ? Argument() : std::string(name)}};
  if (on_return) point.push_back({"return"});

  Match entry;
  entry.site.event = event;
  entry.site.point = to_string(point);
  entry.site.function = name.empty() ? "" : fmt::format("sys_{}", name);
  entry.site.module = "kernel";
  entry.site.numbers = {event.is_32_bit ? 1 : 0};
  if (variant) entry.site.numbers = syscalls::site_numbers(*variant, false);
  entry.scope = system_call_scope(request.catalog, variant, false);
  entry.system_call = variant;
  if (!on_return) return entry;

  Match match = entry;
  match.is_return = std::get<SystemCallEvent>(match.site.event).on_return = true;
  if (variant) match.site.numbers = syscalls::site_numbers(*variant, true);
  match.scope = system_call_scope(request.catalog, variant, true);
  match.make_entry = [entry] { return entry; };
  return match;
}

const Arch& arch_of(const Request& request) { return request.catalog.kernel().arch(); }

[[noreturn]] void fail_for(const Request& request, const std::string& name) {
  std::vector<std::string_view> known;
  for (const auto& [call, number] : syscalls::numbers(arch_of(request), false)) known.push_back(call);
  fail(fmt::format("no system call \"{}\"", name), similar(name, known));
}

void resolve_named(const Request& request) {
  const std::string& pattern = *request.text("syscall");
  const std::size_t before = request.result.matches.size();
  for (const bool is_32_bit : {false, true}) {
    for (const auto& [name, known] : syscalls::numbers(arch_of(request), is_32_bit)) {
      if (!matches(pattern, name)) continue;
      request.result.matches.push_back(
          make_match(request, {std::string(name), known.number, is_32_bit}, name, {}));
    }
  }
  if (request.result.matches.size() == before) fail_for(request, pattern);
}

void resolve_any(const Request& request) {
  for (Match& match : match_any_system_call(request)) request.result.matches.push_back(std::move(match));
}

// A call answers to its alias, and without wildcards also to any name that the kernel has for it.
std::vector<const Variant*> variants_named(const Arch& arch, const std::string& name) {
  const bool is_pattern = has_wildcard(name);
  std::vector<const Variant*> by_alias, by_kernel_name;
  for (const Call* call : syscalls::calls_mentioning(arch, is_pattern ? "" : name)) {
    const bool is_named = matches(name, call->alias) || matches(name, call->name);
    const bool is_known_as = std::any_of(call->variants.begin(), call->variants.end(),
                                         [&](const Variant& each) { return each.kernel_name == name; });
    for (const Variant& variant : call->variants) {
      if (is_named) by_alias.push_back(&variant);
      if (is_known_as) by_kernel_name.push_back(&variant);
    }
  }
  return by_alias.empty() ? by_kernel_name : by_alias;
}

// SystemTap has names such as compat_execve, compat_sys_msgctl and ustat32 for calls of 32-bit programs.
std::vector<const Variant*> variants_named_for_32_bits(const Arch& arch, std::string_view name) {
  const std::size_t length = name.size();
  for (const std::string_view prefix : {"compat_", "sys_"})
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  if (name.ends_with("32")) name.remove_suffix(2);
  if (name.size() == length) return {};
  std::vector<const Variant*> variants = variants_named(arch, std::string(name));
  std::erase_if(variants, [](const Variant* variant) { return !variant->is_32_bit; });
  return variants;
}

void add_guards(std::vector<Match>& matches) {
  const auto needs_guard = [](const Match& match) {
    return match.site.numbers[syscalls::condition_index] != 0;
  };
  const bool guards_all =
      matches.size() > few_sites && std::any_of(matches.begin(), matches.end(), needs_guard);
  for (Match& match : matches)
    if (guards_all || needs_guard(match)) match.guard = Guard{"__is_probed_call"};
}

void resolve_alias(const Request& request) {
  const std::string& name = request.point[1].name;
  std::vector<const Variant*> variants = variants_named(arch_of(request), name);
  if (variants.empty()) variants = variants_named_for_32_bits(arch_of(request), name);
  if (variants.empty()) fail_for(request, name);

  std::vector<Match> found;
  for (const Variant* variant : variants) {
    const Call& call = *variant->call;
    // A script names calls such as open beside their successors, so that it works on every processor.
    const bool never_fires =
        (request.has("return") && !call.returns) || variant->number == Arch::no_such_call;
    if (never_fires && has_wildcard(name)) continue;
    const SystemCallEvent event{std::string(variant->kernel_name), variant->number, variant->is_32_bit};
    Point named = request.point;
    if (has_wildcard(name)) named[1].name = call.alias;
    found.emplace_back(make_match(request, event, call.name, variant)).site.name = to_string(named);
    found.back().never = never_fires;
  }
  if (found.empty()) fail(fmt::format("the system call \"{}\" does not return", name));
  add_guards(found);
  for (Match& match : found) request.result.matches.push_back(std::move(match));
}

}  // namespace

std::vector<Match> match_any_system_call(const Request& request) {
  return {make_match(request, {"", SystemCallEvent::any, false}, "", nullptr),
          make_match(request, {"", SystemCallEvent::any, true}, "", nullptr)};
}

// As in perf, these do not fire in 32-bit programs.
bool add_system_call_events(const Request& request, const std::string& pattern) {
  const std::size_t before = request.result.matches.size();
  for (const std::string_view side : {"sys_enter_", "sys_exit_"}) {
    Request sided{request.point, request.catalog, request.options, request.result};
    if (side == "sys_exit_") sided.point.push_back({"return"});
    for (const Call* call : syscalls::calls_mentioning(arch_of(request), "")) {
      for (const Variant& variant : call->variants) {
        // The kernel has renamed a few calls, such as fstat to newfstat, and perf shows those names.
        const std::string name = fmt::format("{}{}", side, variant.kernel_name);
        if (variant.is_32_bit || variant.number == Arch::no_such_call ||
            (!matches(pattern, name) && pattern != fmt::format("{}new{}", side, variant.kernel_name)))
          continue;
        Match& match = request.result.matches.emplace_back(make_match(
            sided, {std::string(variant.kernel_name), variant.number, false}, call->name, &variant));
        match.site.point = to_string(with_argument(request.point, "trace", "syscalls:" + name));
        match.system_call = nullptr;
        match.strings = {{"$$name", name}, {"$$system", "syscalls"}};
      }
    }
  }
  return request.result.matches.size() > before;
}

std::vector<Rule> system_call_rules() {
  return {
      {{"kernel.syscall(string){,.return,.return.maxactive(number)}"}, resolve_named},
      {{"kernel.syscall{,.return}"}, resolve_any},
      {{"{syscall,nd_syscall,tp_syscall,dw_syscall}.NAME{,.return,.return.maxactive(number)}"},
       resolve_alias},
  };
}

}  // namespace spile::probes
