// Attaches BPF to netfilter's hooks, which Linux 6.1 does not offer: each site gets a chain of its own, and
// one kprobe on nft_do_chain tells the chains apart by name.
#include <fmt/core.h>
#include <linux/bpf.h>

#include <cstring>
#include <random>

#include "runtime/host/bpf/connector.hpp"
#include "runtime/host/bpf/firewall_chains.hpp"

namespace spile::host {
namespace {

constexpr const char* chain_function = "nft_do_chain";

struct Chain {
  SiteId site = 0;
  std::string name;
};

// The dispatcher reads a name's first word, so that is the part in which all of them differ.
std::string new_chain_name() { return fmt::format("{:08x}_staprun_{}", std::random_device()(), getpid()); }

std::uint64_t first_word(const std::string& name) {
  std::uint64_t word = 0;
  std::memcpy(&word, name.data(), sizeof word);
  return word;
}

// tracefs counts the hits that the kernel skips.
Descriptor open_kprobe(Connector& connector, SiteId site) {
  const int cpu = online_cpus().front();
  if (!connector.trace_events.available()) {
    perf_event_attr attributes = probe_attributes("kprobe", false);
    attributes.kprobe_func = reinterpret_cast<std::uintptr_t>(chain_function);
    return open_perf_event(attributes, -1, cpu);
  }
  const std::string event = connector.trace_events.new_event();
  connector.trace_events.add(TraceEvents::Space::kernel, event, "p", chain_function);
  connector.note_trace_site(event, site);
  return open_perf_event(trace_event_attributes(connector.trace_events.id(event)), -1, cpu);
}

}  // namespace

void attach_sites(Connector& connector, const Sites<abi::PacketEvent>& sites) {
  // The first chain has the kernel load nf_tables, whose types and code are needed below.
  std::vector<Chain> chains;
  for (const SiteId site : sites) {
    connector.attempt(site, "nftables chain", [&] {
      const std::string name = new_chain_name();
      connector.hold(add_empty_chain(name, connector.event<abi::PacketEvent>(site)), site);
      chains.push_back({site, name});
    });
  }
  if (chains.empty()) return;

  LoadRequest hook{.form = abi::Form::registers, .program_type = BPF_PROG_TYPE_KPROBE};
  Dispatcher& dispatcher = connector.add_dispatcher(
      {Dispatcher::Key::chain_name, hook, chains.size(), chains.size(), connector.types});
  hook.site_cell = dispatcher.site_cell();
  for (const auto& [site, name] : chains)
    dispatcher.route(first_word(name), site, connector.program(site, hook, Connector::Naming::cell));
  connector.link_perf_event(open_kprobe(connector, chains[0].site), dispatcher.program(), chains[0].site);
}

}  // namespace spile::host
