// Attaches kernel tracepoints and system calls.
#include <bpf/bpf.h>
#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "runtime/host/attach/connector.hpp"

namespace spile::host {
namespace {

using abi::SystemCallEvent;
using Naming = Connector::Naming;

// Trampolines spare all other system calls the tracepoint's cost, but are slow to attach.
constexpr std::size_t most_trampolines = 12;

void attach_tracepoint(Connector& connector, SiteId site) {
  const auto& event = connector.event<abi::TracepointEvent>(site);
  const int program = connector.program(
      site, {.form = abi::Form::arguments, .program_type = BPF_PROG_TYPE_RAW_TRACEPOINT}, Naming::constant);
  const auto open = [&connector, &event, program, site] {
    const int link = bpf_raw_tracepoint_open(event.name.c_str(), program);
    if (link >= 0) connector.hold(Descriptor(link), site);
    return link;
  };
  if (is_loaded(event.module)) {
    connector.attempt(site, "raw tracepoint", [&] { check(open(), "the kernel refused it"); });
    return;
  }
  connector.attached("raw tracepoint, once its module loads");
  connector.chores.emplace_back(
      [open, &event, done = false]() mutable { done = done || (is_loaded(event.module) && open() >= 0); });
}

// Finds the kernel's wrapper of a system call, where its name leaves no doubt.
class Wrappers {
 public:
  explicit Wrappers(KernelTypes& types) : functions_(types.functions_starting("__")) {}

  [[nodiscard]] std::string find(const SystemCallEvent& call) const {
    const std::vector<std::string> prefixes =
        call.is_32_bit ? std::vector<std::string>{"__ia32_compat_sys_", "__ia32_sys_"}
                       : std::vector<std::string>{"__x64_sys_"};
    // The call `stat` is served by sys_newstat, and a 32-bit `chown` by sys_chown16.
    for (const std::string& prefix : prefixes) {
      for (const char* before : {"new", "old", "old_", "ia32_"})
        if (functions_.contains(prefix + before + call.name)) return "";
      for (const char* after : {"16", "32", "64", "_time32"})
        if (functions_.contains(prefix + call.name + after)) return "";
    }
    for (const std::string& prefix : prefixes)
      if (functions_.contains(prefix + call.name)) return prefix + call.name;
    return "";
  }

 private:
  std::unordered_set<std::string_view> functions_;
};

// Gives the sites that are left.
std::vector<SiteId> attach_wrappers(Connector& connector, std::vector<SiteId> sites) {
  const auto is_any = [&](SiteId site) {
    return connector.event<SystemCallEvent>(site).number == SystemCallEvent::any;
  };
  if (sites.size() > most_trampolines || std::any_of(sites.begin(), sites.end(), is_any) ||
      is_fully_preemptible())
    return sites;
  const Wrappers wrappers(connector.types);
  // At one function, the kernel runs the latest attachment first.
  std::reverse(sites.begin(), sites.end());
  std::erase_if(sites, [&](SiteId site) {
    const auto& call = connector.event<SystemCallEvent>(site);
    const std::string wrapper = wrappers.find(call);
    return !wrapper.empty() &&
           connector.try_trampoline(site, abi::Form::system_call, wrapper, call.on_return);
  });
  std::reverse(sites.begin(), sites.end());
  return sites;
}

std::vector<std::uint64_t> keys_of(const SystemCallEvent& call) {
  const bool is_any = call.number == SystemCallEvent::any;
  std::vector<std::uint64_t> keys(is_any ? Dispatcher::calls_per_convention : 1);
  std::iota(keys.begin(), keys.end(), Dispatcher::system_call_key(is_any ? 0 : call.number, call.is_32_bit));
  return keys;
}

void attach_dispatched(Connector& connector, const std::vector<SiteId>& sites,
                       const std::string& tracepoint) {
  LoadRequest hook{.form = abi::Form::system_call,
                   .program_type = BPF_PROG_TYPE_TRACING,
                   .attach_type = BPF_TRACE_RAW_TP,
                   .attach_btf_id = connector.types.tracepoint(tracepoint)};
  if (hook.attach_btf_id == 0) throw std::runtime_error("system call probes need a kernel with BTF");
  std::vector<std::vector<std::uint64_t>> keys;
  keys.reserve(sites.size());
  for (const SiteId site : sites) keys.push_back(keys_of(connector.event<SystemCallEvent>(site)));

  for (const std::vector<std::size_t>& layer : layers_of(keys)) {
    const SiteId first = sites[layer[0]];
    Dispatcher& dispatcher =
        connector.add_dispatcher({Dispatcher::Key::system_call, hook, 2 * Dispatcher::calls_per_convention,
                                  layer.size(), connector.types},
                                 first);
    hook.site_cell = dispatcher.site_cell();
    for (const std::size_t index : layer) {
      const int program = connector.program(sites[index], hook, Naming::cell);
      for (const std::uint64_t key : keys[index]) dispatcher.route(key, sites[index], program);
    }
    const int link = bpf_raw_tracepoint_open(nullptr, dispatcher.program());
    connector.hold(Descriptor(check(link, "cannot attach to the system call tracepoint")), first);
    connector.attached("system call tracepoint", layer.size());
  }
}

}  // namespace

void attach_tracepoints(Connector& connector) {
  for (const SiteId site : connector.sites<abi::TracepointEvent>()) attach_tracepoint(connector, site);
}

void attach_system_calls(Connector& connector) {
  for (const bool on_return : {false, true}) {
    std::vector<SiteId> sites = connector.sites<SystemCallEvent>();
    std::erase_if(sites,
                  [&](SiteId site) { return connector.event<SystemCallEvent>(site).on_return != on_return; });
    if (!sites.empty()) sites = attach_wrappers(connector, std::move(sites));
    if (!sites.empty()) attach_dispatched(connector, sites, on_return ? "sys_exit" : "sys_enter");
  }
}

}  // namespace spile::host
