// What the ways of attaching BPF share: the programs, and the attachments made so far.
#pragma once

#include <linux/perf_event.h>

#include <linux/bpf.h>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <system_error>
#include <tuple>
#include <vector>

#include "runtime/host/attach/attachments.hpp"
#include "runtime/host/attach/running_kernel.hpp"
#include "runtime/host/bpf/anchors.hpp"
#include "runtime/host/bpf/dispatcher.hpp"
#include "runtime/host/bpf/hit_counters.hpp"
#include "runtime/host/bpf/lost_ticks.hpp"
#include "runtime/host/bpf/trace_events.hpp"
#include "runtime/host/bpf/understudies.hpp"

struct bpf_link_create_opts;

namespace spile::host {

inline constexpr LoadRequest sample_hook{.form = abi::Form::registers,
                                         .program_type = BPF_PROG_TYPE_PERF_EVENT};

inline constexpr LoadRequest raw_tracepoint_hook{.form = abi::Form::arguments,
                                                 .program_type = BPF_PROG_TYPE_RAW_TRACEPOINT};
inline LoadRequest trampoline_hook(abi::Form form, std::uint32_t btf_id, bool on_return) {
  return {.form = form,
          .program_type = BPF_PROG_TYPE_TRACING,
          .attach_type = on_return ? BPF_TRACE_FEXIT : BPF_TRACE_FENTRY,
          .attach_btf_id = btf_id};
}

class Connector final : public Attachments {
 public:
  Connector(const abi::Bundle& bundle, Programs& programs, HitCounters& hit_counters, int target);
  ~Connector() override { close(); }

  void attach_all();
  std::vector<MissedEvents> detach() override;

  KernelTypes& types;
  TraceEvents trace_events;
  Understudies understudies;
  CgroupFilter cgroup;
  std::optional<Anchors> anchors;
  Descriptor counters;  // see LoadRequest::counters
  // Whether some program runs at a kprobe or a trace event. Meanwhile, the kernel drops its CPU's samples.
  bool blocks_samples = false;

  // How the program learns which site fired.
  enum class Naming : std::uint8_t { constant, cookie, cell };
  // `hook` needs neither handler nor site. Sites share a program where they can.
  int program(SiteId site, LoadRequest hook, Naming naming);
  // Saves time where program() will soon be asked for several of these. It may be wrong about some.
  void load_ahead(const std::vector<SiteId>& sites, const std::function<LoadRequest(SiteId)>& hook_of,
                  Naming naming);
  // Whether the site loses nothing if the kernel skips a trampoline's or a raw tracepoint's program.
  [[nodiscard]] bool survives_skips(SiteId site) const { return hit_counters_.makes_up_for_skips(site); }
  // It gives the types of the arguments, if the handler gains from them.
  LoadRequest best_tracepoint_hook(SiteId site);
  // These give false, and leave no trace, if the kernel will not have it.
  bool try_trampoline(SiteId site, abi::Form form, std::uint32_t btf_id, bool on_return);
  bool try_typed_tracepoint(SiteId site);
  bool try_multi_link(SiteId site, LoadRequest hook, const bpf_link_create_opts& options);

  // In Linux 7.3, ftrace calls a multi-kprobe link's program at a function's entry, which costs less than a
  // kprobe. In 6.18, and at a return, such a link costs more.
  bool has_cheap_entry_links() { return optional_function(bundle, types, abi::direct_entry_probe) != 0; }

  // These keep what they make or are given until close().
  void hold(Descriptor attachment, SiteId site);
  void link_perf_event(const Descriptor& event, int program, SiteId site);
  void link_raw_tracepoint(int program, SiteId site);
  Dispatcher& add_dispatcher(Dispatcher dispatcher) {
    return dispatchers_.emplace_back(std::move(dispatcher));
  }
  int keep(Descriptor table) { return tables_.emplace_back(std::move(table)).get(); }
  void note_trace_site(const std::string& event, SiteId site) { trace_sites_[event].push_back(site); }

 private:
  // The fields of LoadRequest that make a difference to a program, and the site if that is built in.
  using ProgramKey = std::tuple<std::uint32_t, abi::Form, std::uint32_t, std::uint32_t, std::uint32_t, bool,
                                bool, std::optional<ImitatedEvent>, int, std::int64_t, int,
                                decltype(LoadRequest::argument_sizes), int, bool>;

  ProgramKey complete(LoadRequest& hook, SiteId site, Naming naming);
  int load_counter(SiteId site, const LoadRequest& request, Naming naming);
  void count_lost_samples();
  [[nodiscard]] std::vector<MissedEvents> missed_by_dispatchers() const;
  void close();

  Programs& loader_;
  HitCounters& hit_counters_;
  std::vector<std::size_t> site_counts_;  // by handler
  std::map<ProgramKey, int> programs_;
  std::vector<Descriptor> held_;
  std::vector<SiteId> held_sites_;
  std::vector<Descriptor> tables_;
  std::deque<Dispatcher> dispatchers_;
  std::map<std::string, std::vector<SiteId>> trace_sites_;
  std::optional<LostTicks> lost_ticks_;
};

// `pid` and `cpu` are -1 for any. Throws std::system_error.
Descriptor open_perf_event(perf_event_attr attributes, int pid, int cpu);
// For the kprobe and uprobe event sources, whose type numbers vary.
perf_event_attr probe_attributes(const std::string& source, bool on_return);
perf_event_attr trace_event_attributes(std::uint64_t id);
// Opens an event on every thread of a process, and perhaps of its descendants; later ones inherit it.
std::vector<Descriptor> open_in_process_tree(perf_event_attr attributes, int pid,
                                             bool with_descendants = true);

void open_readable_counters(Connector& connector);  // before any program is loaded
void attach_sites(Connector& connector, const Sites<abi::TimerEvent>& sites);
void attach_sites(Connector& connector, const Sites<abi::KernelCodeEvent>& sites);
void attach_sites(Connector& connector, const Sites<abi::TracepointEvent>& sites);
void attach_sites(Connector& connector, const Sites<abi::SystemCallEvent>& sites);
void attach_sites(Connector& connector, const Sites<abi::UserCodeEvent>& sites);
void attach_sites(Connector& connector, const Sites<abi::PerfEvent>& sites);
void attach_sites(Connector& connector, const Sites<abi::WatchEvent>& sites);
void attach_sites(Connector& connector, const Sites<abi::PacketEvent>& sites);
// With BPF, staprun raises these itself.
inline void attach_sites(Connector& /*connector*/, const Sites<abi::LifecycleEvent>& /*sites*/) {}
inline void attach_sites(Connector& /*connector*/, const Sites<abi::FileEvent>& /*sites*/) {}

}  // namespace spile::host
