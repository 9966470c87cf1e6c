#include "runtime/host/bpf/tracepoint_iterators.hpp"

#include <algorithm>
#include <set>

#include "runtime/host/bpf/assembler.hpp"
#include "runtime/host/bpf/unpreempted.hpp"

namespace spile::host {
namespace {

// Each single kprobe makes the kernel wait, both coming and going.
constexpr std::size_t most_iterators = 48;

// The kernel calls a tracepoint's only probe directly, and its iterator once it has two.
void have_iterator_called(Connector& connector, SiteId site) {
  Assembler nothing;
  nothing.leave();
  const Descriptor idle = nothing.load_program("spile_idle", raw_tracepoint_hook);
  for (int copy = 0; copy < 2; ++copy) connector.link_raw_tracepoint(idle.get(), site);
}

// Gives false if an argument lies on the stack, or if the user or the kernel cannot have that kprobe.
bool try_iterator(Connector& connector, SiteId site, std::set<std::string>& called) {
  const auto& event = connector.event<abi::TracepointEvent>(site);
  LoadRequest hook{.form = abi::Form::arguments,
                   .program_type = BPF_PROG_TYPE_KPROBE,
                   .imitated_event = ImitatedEvent::iterator};
  const auto sizes = connector.types.tracepoint_argument_sizes(event.module, event.name);
  if (!sizes || sizes->size() > hook.argument_sizes.size()) return false;
  std::ranges::copy(*sizes, hook.argument_sizes.begin());
  const std::string iterator = "__traceiter_" + event.name;
  Descriptor kprobe;
  try {
    perf_event_attr attributes = probe_attributes("kprobe", false);
    attributes.kprobe_func = reinterpret_cast<std::uintptr_t>(iterator.c_str());
    kprobe = open_perf_event(attributes, -1, online_cpus().front());
  } catch (const std::system_error&) {
    return false;
  }
  const int program = connector.program(site, hook, Connector::Naming::constant);
  connector.attempt(site, "tracepoint's iterator", [&] {
    if (called.insert(event.name).second) have_iterator_called(connector, site);
    connector.link_perf_event(kprobe, program, site);
  });
  return true;
}

}  // namespace

std::vector<SiteId> attach_tracepoint_iterators(Connector& connector, std::vector<SiteId> sites) {
  const auto gains = [&](SiteId site) {
    return !connector.survives_skips(site) &&
           !fires_unpreempted(connector.event<abi::TracepointEvent>(site).name);
  };
  if (static_cast<std::size_t>(std::ranges::count_if(sites, gains)) > most_iterators) return sites;
  std::set<std::string> called;
  // At one function, the kernel runs the latest attachment first.
  std::ranges::reverse(sites);
  std::erase_if(sites, [&](SiteId site) { return gains(site) && try_iterator(connector, site, called); });
  std::ranges::reverse(sites);
  return sites;
}

}  // namespace spile::host
