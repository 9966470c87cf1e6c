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
#include "runtime/host/bpf/lost_ticks.hpp"
#include "runtime/host/bpf/trace_events.hpp"

struct bpf_link_create_opts;

namespace spile::host {

inline constexpr LoadRequest sample_hook{.form = abi::Form::registers,
                                         .program_type = BPF_PROG_TYPE_PERF_EVENT};

class Connector final : public Attachments {
 public:
  Connector(const abi::Bundle& bundle, Programs& programs, int target);
  ~Connector() override { close(); }

  void attach_all();
  std::vector<MissedEvents> detach() override;

  KernelTypes& types;
  TraceEvents trace_events;
  CgroupFilter cgroup;
  std::optional<Anchors> anchors;
  Descriptor counters;  // see LoadRequest::counters
  // Whether some program runs at a kprobe or a trace event. Meanwhile, the kernel drops its CPU's samples.
  bool blocks_samples = false;

  // How the program learns which site fired.
  enum class Naming : std::uint8_t { constant, cookie, cell };
  // `hook` needs neither handler nor site. Sites share a program where they can.
  int program(SiteId site, LoadRequest hook, Naming naming);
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
  Dispatcher& add_dispatcher(Dispatcher dispatcher) {
    return dispatchers_.emplace_back(std::move(dispatcher));
  }
  int keep(Descriptor table) { return tables_.emplace_back(std::move(table)).get(); }
  void note_trace_site(const std::string& event, SiteId site) { trace_sites_[event].push_back(site); }

 private:
  void count_lost_samples();
  [[nodiscard]] std::vector<MissedEvents> missed_by_dispatchers() const;
  void close();

  Programs& loader_;
  std::vector<std::size_t> site_counts_;  // by handler
  // By the fields of LoadRequest that make a difference to a program, and then by the site if that is built
  // in.
  std::map<
      std::tuple<std::uint32_t, abi::Form, std::uint32_t, std::uint32_t, std::uint32_t, bool, bool,
                 std::optional<ImitatedEvent>, int, std::int64_t, int, decltype(LoadRequest::argument_sizes)>,
      int>
      programs_;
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
