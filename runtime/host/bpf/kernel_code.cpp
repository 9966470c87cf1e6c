// Attaches sites in the code of the kernel and its modules, each by the cheapest means that loses nothing.
#include <bpf/bpf.h>
#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <span>

#include "platform/base/files.hpp"
#include "platform/bundle/forms.hpp"
#include "platform/system/capabilities.hpp"
#include "runtime/host/bpf/connector.hpp"
#include "runtime/host/bpf/unpreempted.hpp"

namespace spile::host {
namespace {

using abi::KernelCodeEvent;
using Naming = Connector::Naming;

// Each trampoline and each single kprobe makes the kernel wait, both coming and going.
constexpr std::size_t most_trampolines = 48;
constexpr std::size_t most_single_kprobes = 8;
// A multi-kprobe link has room for only two pending returns for each site and CPU, shared by its sites.
constexpr std::size_t least_returns_in_link = 64;
constexpr std::size_t most_pending_returns = 4096;  // the kernel's limit for one site
constexpr std::size_t least_pending_returns = 128;
constexpr std::size_t pending_returns_in_all = 1 << 18;
constexpr std::uint64_t endbr_size = 4;  // with indirect branch tracking, kprobes skip this instruction

constexpr LoadRequest kprobe_hook{.form = abi::Form::registers, .program_type = BPF_PROG_TYPE_KPROBE};
constexpr LoadRequest multi_kprobe_hook{.form = abi::Form::registers,
                                        .program_type = BPF_PROG_TYPE_KPROBE,
                                        .attach_type = BPF_TRACE_KPROBE_MULTI};

// Without them, a trampoline that may skip hits, and counts those, is better than no probe. Debian keeps perf
// events from all but administrators when the setting is above 2.
bool may_use_kprobes() {
  if (has_capability(CAP_SYS_ADMIN)) return true;
  return has_capability(CAP_SYSLOG) &&
         std::strtol(read_file_or_empty("/proc/sys/kernel/perf_event_paranoid").c_str(), nullptr, 10) <= 2;
}

struct Place {
  SiteId site = 0;
  std::uint64_t address = 0;  // 0 if it goes by name
};

class KernelCode {
 public:
  explicit KernelCode(Connector& connector) : connector_(connector) {}

  // By module: the sites whose probes end when it is unloaded. The kernel itself moves those that go by name.
  std::map<std::string, std::vector<SiteId>> tied_to_addresses;

  void attach(std::vector<SiteId> sites) {
    connector_.check_module_builds(sites);
    std::ranges::sort(sites);
    // At one place, the kernel runs the latest attachment first.
    std::reverse(sites.begin(), sites.end());
    for (const SiteId site : sites) {
      if (suits_trampoline(site)) suited_.insert(site);
      if (event(site).on_return || !suited_.contains(site)) kprobed_.insert(event(site).symbol);
    }
    for (const bool on_return : {false, true}) {
      std::vector<SiteId> chosen;
      std::copy_if(sites.begin(), sites.end(), std::back_inserter(chosen),
                   [&](SiteId site) { return event(site).on_return == on_return; });
      attach_kprobes(attach_trampolines(chosen), on_return);
    }
  }

 private:
  [[nodiscard]] const KernelCodeEvent& event(SiteId site) const {
    return connector_.event<KernelCodeEvent>(site);
  }

  [[nodiscard]] bool suits_trampoline(SiteId site) const {
    const auto forms =
        abi::kernel_forms(connector_.bundle.sites[site], connector_.handler(site).registers_read);
    if (forms.front() != abi::Form::trampoline) return false;
    // With no symbol table, the compiler could not see whether static functions share the name.
    const KernelCodeEvent& code = event(site);
    return code.address.base != code.symbol || run_time_addresses(code.address).size() <= 1;
  }

  std::uint32_t btf_id(const KernelCodeEvent& code) {
    return runs_kernel_build(connector_.bundle.kernel_build_id) ? code.btf_id
                                                                : connector_.types.function(code.symbol);
  }

  // Gives the sites that are left.
  std::vector<SiteId> attach_trampolines(std::vector<SiteId> sites) {
    const auto is_suited = [this](SiteId site) { return suited_.contains(site); };
    const std::size_t count = std::ranges::count_if(sites, is_suited);
    if (count == 0 || count > most_trampolines) return sites;
    const bool prefers_kprobes = is_fully_preemptible() && may_use_kprobes();
    std::vector<SiteId> chosen;
    for (const SiteId site : sites) {
      const std::string& function = event(site).symbol;
      const std::uint32_t id = is_suited(site) ? btf_id(event(site)) : 0;
      if (id == 0) continue;
      if (!prefers_kprobes || connector_.survives_skips(site) ||
          runs_unpreempted(function, id, connector_.types)) {
        chosen.push_back(site);
      } else if (also_runs_in_interrupts(function, id, connector_.types)) {
        connector_.understudies.attach_at_function(site, id);
        understudied_.insert(site);
        kprobed_.insert(function);
      }
    }
    const auto hook_of = [this](SiteId site) {
      return trampoline_hook(abi::Form::trampoline, btf_id(event(site)), event(site).on_return);
    };
    connector_.load_ahead(chosen, hook_of, Naming::constant);
    for (const SiteId site : chosen) {
      if (connector_.try_trampoline(site, abi::Form::trampoline, btf_id(event(site)), event(site).on_return))
        std::erase(sites, site);
    }
    return sites;
  }

  void attach_kprobes(const std::vector<SiteId>& sites, bool on_return) {
    if (sites.empty()) return;
    pending_returns_ =
        std::clamp(pending_returns_in_all / sites.size(), least_pending_returns, most_pending_returns);
    const bool in_bulk = sites.size() > most_single_kprobes && connector_.trace_events.available();
    const auto hook_of = [this](SiteId site) {
      return suits_entry_link(site) && event(site).address.module == "kernel" ? multi_kprobe_hook
                                                                              : kprobe_hook;
    };
    if (!in_bulk) connector_.load_ahead(sites, hook_of, Naming::cookie);
    std::vector<Place> many;
    for (const SiteId site : sites) {
      // By name, a module's probe outlasts a reload.
      const bool by_name = !in_bulk && event(site).address.module != "kernel";
      const auto addresses = by_name ? std::vector<std::uint64_t>() : run_time_addresses(event(site).address);
      if (addresses.empty()) attach_single({site});
      if (!addresses.empty() && event(site).address.module != "kernel")
        tied_to_addresses[event(site).address.module].push_back(site);
      for (const std::uint64_t address : addresses) {
        if (in_bulk) {
          many.push_back({site, address});
        } else if (const Place place{site, address};
                   !suits_entry_link(site) || !link_multi({&place, 1}, false)) {
          attach_single(place);
        }
      }
    }
    if (!many.empty()) attach_through_tracefs(attach_multi_links(many, on_return), on_return);
  }

  [[nodiscard]] std::string kind_of(SiteId site) const {
    const KernelCodeEvent& code = event(site);
    return code.on_return ? fmt::format("r{}", std::max<std::size_t>(code.max_active, pending_returns_))
                          : "p";
  }

  // The symbol and the offset from it.
  [[nodiscard]] std::pair<std::string, std::uint64_t> name_of(SiteId site) const {
    const KernelCodeEvent& code = event(site);
    if (code.address.module == "kernel") return {code.address.base, code.address.offset};
    return {code.address.module + ':' + code.symbol, code.symbol_offset};
  }

  // Before Linux 6.7, only tracefs tells of the hits that came while another kprobe's handler was running.
  bool links_count_misses() {
    return connector_.types.find_member("bpf_link_info", "perf_event.kprobe.missed").has_value();
  }

  Descriptor open_single(const Place& place) {
    const KernelCodeEvent& code = event(place.site);
    const auto [symbol, offset] = name_of(place.site);
    if ((code.on_return || code.address.module != "kernel" || !links_count_misses()) &&
        connector_.trace_events.available()) {
      const std::string name = connector_.trace_events.new_event();
      connector_.trace_events.add(
          TraceEvents::Space::kernel, name, kind_of(place.site),
          place.address != 0 ? fmt::format("{:#x}", place.address) : fmt::format("{}+{}", symbol, offset));
      connector_.note_trace_site(name, place.site);
      return open_perf_event(trace_event_attributes(connector_.trace_events.id(name)), -1, cpu_);
    }
    perf_event_attr attributes = probe_attributes("kprobe", code.on_return);
    if (place.address != 0) {
      attributes.kprobe_addr = place.address;
    } else {
      attributes.kprobe_func = reinterpret_cast<std::uintptr_t>(symbol.c_str());
      attributes.probe_offset = offset;
    }
    return open_perf_event(attributes, -1, cpu_);
  }

  void attach_single(const Place& place) {
    const int program = connector_.program(place.site, kprobe_hook, Naming::cookie);
    connector_.attempt(place.site, event(place.site).on_return ? "kretprobe" : "kprobe",
                       [&] { connector_.link_perf_event(open_single(place), program, place.site); });
  }

  bool link_multi(std::span<const Place> places, bool on_return) {
    std::vector<unsigned long> addresses;
    std::vector<__u64> cookies;
    for (const Place& place : places) {
      addresses.push_back(place.address);
      cookies.push_back(place.site);
    }
    bpf_link_create_opts options{.sz = sizeof options};
    options.kprobe_multi = {on_return ? BPF_F_KPROBE_MULTI_RETURN : 0U, static_cast<__u32>(places.size()),
                            nullptr, addresses.data(), cookies.data()};
    return connector_.try_multi_link(places[0].site, multi_kprobe_hook, options);
  }

  // A link has only the registers that a trampoline has. Beside a kprobe on the same function it would cost
  // more, and the handlers would not run in their order.
  bool suits_entry_link(SiteId site) {
    return connector_.has_cheap_entry_links() && !kprobed_.contains(event(site).symbol);
  }

  bool is_traceable(std::uint64_t address) {
    if (!traceable_) traceable_ = connector_.trace_events.traceable_addresses();
    return traceable_->contains(address) || traceable_->contains(address + endbr_size);
  }

  // Gives the places that are left: such links reach only the entries that ftrace knows.
  std::vector<Place> attach_multi_links(const std::vector<Place>& places, bool on_return) {
    const std::size_t least_in_link = on_return ? least_returns_in_link : most_single_kprobes;
    const auto handler_of = [this](const Place& place) {
      return connector_.bundle.sites[place.site].handler;
    };
    // The kernel takes long to list those entries, so it is asked only if some handler has enough places.
    std::map<std::uint32_t, std::size_t> counts;
    for (const Place& place : places) ++counts[handler_of(place)];
    std::vector<Place> left;
    std::map<std::uint32_t, std::vector<Place>, std::greater<>> by_handler;
    for (const Place& place : places) {
      const KernelCodeEvent& code = event(place.site);
      // A link would keep a module from being unloaded.
      const bool suits = counts[handler_of(place)] >= least_in_link && code.at_entry &&
                         !understudied_.contains(place.site) && code.address.module == "kernel" &&
                         code.max_active == 0 && is_traceable(place.address);
      (suits ? by_handler[handler_of(place)] : left).push_back(place);
    }
    for (const auto& [handler, group] : by_handler) {
      for (const std::vector<Place>& layer : in_layers(group)) {
        if (layer.size() < least_in_link || !link_multi(layer, on_return))
          left.insert(left.end(), layer.begin(), layer.end());
      }
    }
    return left;
  }

  // The addresses that the kernel may report for a probe.
  [[nodiscard]] std::vector<std::uint64_t> keys_of(const Place& place) const {
    const KernelCodeEvent& code = event(place.site);
    std::vector<std::uint64_t> keys{place.address};
    if (code.symbol_offset == 0 || code.at_entry) keys.push_back(place.address + endbr_size);
    if (code.past_ftrace != 0) keys.push_back(place.address + code.past_ftrace);
    return keys;
  }

  [[nodiscard]] std::vector<std::vector<Place>> in_layers(const std::vector<Place>& places) const {
    std::vector<std::vector<std::uint64_t>> keys;
    keys.reserve(places.size());
    for (const Place& place : places) keys.push_back(keys_of(place));
    std::vector<std::vector<Place>> layers;
    for (const std::vector<std::size_t>& indexes : layers_of(keys)) {
      std::vector<Place>& layer = layers.emplace_back();
      for (const std::size_t index : indexes) layer.push_back(places[index]);
    }
    return layers;
  }

  void add_to_event(const std::string& name, const Place& place) {
    const auto add = [&](std::uint64_t address) {
      connector_.trace_events.add(TraceEvents::Space::kernel, name, kind_of(place.site),
                                  fmt::format("{:#x}", address));
    };
    const std::uint8_t skip = event(place.site).past_ftrace;
    try {
      add(place.address + skip);
    } catch (const std::system_error&) {
      if (skip == 0) throw;
      add(place.address);  // the instruction after ftrace's call may be one that the kernel patches
    }
    connector_.note_trace_site(name, place.site);
  }

  void attach_through_tracefs(const std::vector<Place>& places, bool on_return) {
    const auto key = on_return ? Dispatcher::Key::function_address : Dispatcher::Key::probed_address;
    for (const std::vector<Place>& layer : in_layers(places)) {
      Dispatcher& dispatcher =
          connector_.add_dispatcher({key, kprobe_hook, 3 * layer.size(), layer.size(), connector_.types});
      LoadRequest hook = kprobe_hook;
      hook.site_cell = dispatcher.site_cell();
      std::vector<SiteId> served(layer.size());
      std::ranges::transform(layer, served.begin(), &Place::site);
      connector_.load_ahead(served, [&](SiteId) { return hook; }, Naming::cell);
      const std::string name = connector_.trace_events.new_event();
      std::optional<SiteId> accepted;
      for (const Place& place : layer) {
        const int program = connector_.program(place.site, hook, Naming::cell);
        for (const std::uint64_t address : keys_of(place)) dispatcher.route(address, place.site, program);
        connector_.attempt(place.site, on_return ? "bulk kretprobe" : "bulk kprobe", [&] {
          add_to_event(name, place);
          accepted = place.site;
        });
      }
      if (!accepted) continue;
      const Descriptor opened =
          open_perf_event(trace_event_attributes(connector_.trace_events.id(name)), -1, cpu_);
      connector_.link_perf_event(opened, dispatcher.program(), *accepted);
    }
  }

  Connector& connector_;
  int cpu_ = online_cpus().front();  // an event needs one, though its program runs on all
  std::size_t pending_returns_ = 0;
  std::set<SiteId> suited_;  // to a trampoline
  std::set<SiteId> understudied_;
  std::set<std::string> kprobed_;  // the functions with a site that needs a kprobe
  std::optional<std::unordered_set<std::uint64_t>> traceable_;
};

}  // namespace

void attach_sites(Connector& connector, const Sites<KernelCodeEvent>& sites) {
  if (sites.empty()) return;
  KernelCode code(connector);
  code.attach(sites);
  for (const auto& [module, tied] : code.tied_to_addresses) {
    connector.changes.on_module_loaded(module, [&connector, module, tied] {
      connector.warn(tied[0], fmt::format("hits were missed while the module {} was loaded again", module));
      KernelCode(connector).attach(tied);
    });
  }
}

}  // namespace spile::host
