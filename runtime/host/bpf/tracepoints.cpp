// Attaches kernel tracepoints and system calls.
#include <bpf/bpf.h>
#include <fmt/core.h>

#include <algorithm>

#include "runtime/host/bpf/connector.hpp"
#include "runtime/host/bpf/tracepoint_iterators.hpp"

namespace spile::host {
namespace {

using abi::SystemCallEvent;
using Naming = Connector::Naming;

// Trampolines spare all other system calls the tracepoint's cost, but are slow to attach.
constexpr std::size_t most_trampolines = 12;

// From Linux 7.0, a raw tracepoint's program can be preempted, and the kernel then skips every other hit of
// it on that CPU. A trace event's program still runs with preemption off. Such kernels guard tracepoints
// with SRCU of a flavour that is new.
bool preempts_tracepoints(Connector& connector) {
  return is_fully_preemptible() && connector.types.variable("tracepoint_srcu_srcu_data") != 0 &&
         connector.types.find_member("srcu_struct", "srcu_reader_flavor");
}

// A trace event gets no raw arguments, but those of the two system call tracepoints can be made up for.
bool needs_trace_events(Connector& connector) {
  return preempts_tracepoints(connector) && connector.trace_events.available();
}

const char* tracepoint_of(ImitatedEvent side) {
  return side == ImitatedEvent::call_entry ? "sys_enter" : "sys_exit";
}

LoadRequest trace_event_hook(abi::Form form, ImitatedEvent side) {
  return {.form = form, .program_type = BPF_PROG_TYPE_TRACEPOINT, .imitated_event = side};
}

void link_trace_event(Connector& connector, ImitatedEvent side, int program, SiteId site) {
  const perf_event_attr attributes =
      trace_event_attributes(connector.trace_events.id(tracepoint_of(side), "raw_syscalls"));
  connector.link_perf_event(open_perf_event(attributes, -1, online_cpus().front()), program, site);
}

// Gives which one, if the site is at a tracepoint of system calls that would lose hits as a raw one.
std::optional<ImitatedEvent> trace_event_for(Connector& connector, SiteId site) {
  for (const ImitatedEvent side : {ImitatedEvent::call_entry, ImitatedEvent::call_exit}) {
    if (connector.event<abi::TracepointEvent>(site).name == tracepoint_of(side) &&
        !connector.survives_skips(site) && needs_trace_events(connector))
      return side;
  }
  return std::nullopt;
}

// On a real-time kernel, most timers expire in a thread, which the others interrupt.
bool needs_understudy(Connector& connector, SiteId site) {
  return connector.event<abi::TracepointEvent>(site).name.starts_with("hrtimer_expire_") && is_real_time() &&
         !connector.survives_skips(site);
}

LoadRequest likely_hook(Connector& connector, SiteId site) {
  const std::optional<ImitatedEvent> side = trace_event_for(connector, site);
  return side ? trace_event_hook(abi::Form::arguments, *side) : connector.best_tracepoint_hook(site);
}

void attach_tracepoint(Connector& connector, SiteId site) {
  const auto& event = connector.event<abi::TracepointEvent>(site);
  if (const std::optional<ImitatedEvent> side = trace_event_for(connector, site)) {
    const int program =
        connector.program(site, trace_event_hook(abi::Form::arguments, *side), Naming::constant);
    return connector.attempt(site, "trace event", [&] { link_trace_event(connector, *side, program, site); });
  }
  if (needs_understudy(connector, site)) return connector.understudies.attach_at_tracepoint(site);
  if (connector.try_typed_tracepoint(site)) return;
  const int program = connector.program(site, raw_tracepoint_hook, Naming::constant);
  const auto attach = [&connector, program, site] {
    connector.attempt(site, "raw tracepoint", [&] { connector.link_raw_tracepoint(program, site); });
  };
  if (is_loaded(event.module)) return attach();
  // The attachment then keeps the module loaded, so this happens once.
  connector.attached("raw tracepoint, once its module loads");
  connector.changes.on_module_loaded(event.module, attach);
}

bool try_entry_link(Connector& connector, SiteId site, const std::string& wrapper) {
  const char* name = wrapper.c_str();
  bpf_link_create_opts options{.sz = sizeof options};
  options.kprobe_multi = {.cnt = 1, .syms = &name};
  return connector.try_multi_link(
      site, {.form = abi::Form::system_call, .imitated_event = ImitatedEvent::call_entry}, options);
}

// Gives the sites that are left.
std::vector<SiteId> attach_wrappers(Connector& connector, std::vector<SiteId> sites, bool on_return) {
  const auto is_any = [&](SiteId site) {
    return connector.event<SystemCallEvent>(site).number == SystemCallEvent::any;
  };
  if (sites.size() > most_trampolines || std::any_of(sites.begin(), sites.end(), is_any)) return sites;
  const auto survives_skips = [&](SiteId site) { return connector.survives_skips(site); };
  const bool by_links = is_fully_preemptible() && !std::ranges::all_of(sites, survives_skips);
  if (by_links && (on_return || !connector.has_cheap_entry_links() || !preempts_tracepoints(connector)))
    return sites;
  const std::unordered_set<std::string_view> functions = connector.types.functions_starting("__");
  const auto has_function = [&](const std::string& name) { return functions.contains(name); };
  // At one function, the kernel runs the latest attachment first.
  std::reverse(sites.begin(), sites.end());
  std::erase_if(sites, [&](SiteId site) {
    const auto& call = connector.event<SystemCallEvent>(site);
    const std::string wrapper =
        Arch::of_this_machine().system_calls.wrapper(call.name, call.is_32_bit, has_function);
    if (wrapper.empty()) return false;
    if (by_links) return try_entry_link(connector, site, wrapper);
    return connector.try_trampoline(site, abi::Form::system_call, connector.types.function(wrapper),
                                    on_return);
  });
  std::reverse(sites.begin(), sites.end());
  return sites;
}

std::vector<std::uint64_t> keys_of(Connector& connector, SiteId site) {
  const std::vector<std::int64_t>& numbers = connector.bundle.sites[site].numbers;
  const std::int64_t subcall = numbers.size() > 1 ? std::max<std::int64_t>(numbers[1], 0) : 0;
  return Dispatcher::system_call_keys(connector.event<SystemCallEvent>(site), subcall % Dispatcher::subcalls);
}

void attach_dispatched(Connector& connector, const std::vector<SiteId>& sites, bool on_return) {
  const ImitatedEvent side = on_return ? ImitatedEvent::call_exit : ImitatedEvent::call_entry;
  const Dispatcher::Key key = on_return ? Dispatcher::Key::system_call_return : Dispatcher::Key::system_call;
  LoadRequest hook{.form = abi::Form::system_call,
                   .program_type = BPF_PROG_TYPE_TRACING,
                   .attach_type = BPF_TRACE_RAW_TP,
                   .attach_btf_id = connector.types.tracepoint(tracepoint_of(side))};
  if (hook.attach_btf_id == 0) throw std::runtime_error("system call probes need a kernel with BTF");
  if (needs_trace_events(connector)) hook = trace_event_hook(hook.form, side);
  std::vector<std::vector<std::uint64_t>> keys;
  keys.reserve(sites.size());
  for (const SiteId site : sites) keys.push_back(keys_of(connector, site));

  for (const std::vector<std::size_t>& layer : layers_of(keys)) {
    const SiteId first = sites[layer[0]];
    Dispatcher& dispatcher = connector.add_dispatcher(
        {key, hook, Dispatcher::system_call_key_count, layer.size(), connector.types});
    hook.site_cell = dispatcher.site_cell();
    std::vector<SiteId> served(layer.size());
    std::ranges::transform(layer, served.begin(), [&](std::size_t index) { return sites[index]; });
    connector.load_ahead(served, [&](SiteId) { return hook; }, Naming::cell);
    for (const std::size_t index : layer) {
      const int program = connector.program(sites[index], hook, Naming::cell);
      for (const std::uint64_t each : keys[index]) dispatcher.route(each, sites[index], program);
    }
    if (hook.imitated_event) {
      link_trace_event(connector, side, dispatcher.program(), first);
    } else {
      const int link = bpf_raw_tracepoint_open(nullptr, dispatcher.program());
      connector.hold(Descriptor(check(link, "cannot attach to the system call tracepoint")), first);
    }
    connector.attached(hook.imitated_event ? "system call trace event" : "system call tracepoint",
                       layer.size());
  }
}

}  // namespace

void attach_sites(Connector& connector, const Sites<abi::TracepointEvent>& sites) {
  std::vector<SiteId> left = sites;
  if (!left.empty() && preempts_tracepoints(connector)) left = attach_tracepoint_iterators(connector, left);
  connector.load_ahead(left, [&](SiteId site) { return likely_hook(connector, site); }, Naming::constant);
  for (const SiteId site : left) attach_tracepoint(connector, site);
}

void attach_sites(Connector& connector, const Sites<SystemCallEvent>& all_sites) {
  for (const bool on_return : {false, true}) {
    std::vector<SiteId> sites = all_sites;
    std::erase_if(sites,
                  [&](SiteId site) { return connector.event<SystemCallEvent>(site).on_return != on_return; });
    if (!sites.empty()) sites = attach_wrappers(connector, std::move(sites), on_return);
    if (!sites.empty()) attach_dispatched(connector, sites, on_return);
  }
}

}  // namespace spile::host
