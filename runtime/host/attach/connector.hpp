// What the ways of attaching share: the programs, the attachments made so far, and the sites that failed.
#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <system_error>
#include <tuple>
#include <vector>

#include "runtime/host/attach/attachments.hpp"
#include "runtime/host/attach/dispatcher.hpp"
#include "runtime/host/attach/running_kernel.hpp"
#include "runtime/host/attach/trace_events.hpp"
#include "runtime/host/kernel/kernel_side.hpp"

namespace spile::host {

using SiteId = std::uint32_t;

class Connector {
 public:
  Connector(const abi::Bundle& bundle, KernelSide& kernel, int target);
  ~Connector() { close(); }

  const abi::Bundle& bundle;
  const int target;
  KernelTypes types;
  TraceEvents trace_events;
  Descriptor counters;                        // see LoadRequest::counters
  std::vector<std::function<void()>> chores;  // for Attachments::tend

  // The sites of handlers placed in the kernel that have this kind of event, in order.
  template <typename Event>
  [[nodiscard]] std::vector<SiteId> sites() const {
    std::vector<SiteId> found;
    for (SiteId site = 0; site < bundle.sites.size(); ++site)
      if (std::holds_alternative<Event>(bundle.sites[site].event) &&
          handler(site).placement == abi::Placement::kernel)
        found.push_back(site);
    return found;
  }
  template <typename Event>
  [[nodiscard]] const Event& event(SiteId site) const {
    return std::get<Event>(bundle.sites[site].event);
  }
  [[nodiscard]] const abi::Handler& handler(SiteId site) const {
    return bundle.handlers[bundle.sites[site].handler];
  }

  // How the program learns which site fired.
  enum class Naming : std::uint8_t { constant, cookie, cell };
  // `hook` needs neither handler nor site. Sites share a program where they can.
  int program(SiteId site, LoadRequest hook, Naming naming);
  // Gives false, and leaves no trace, if the kernel will not have it.
  bool try_trampoline(SiteId site, abi::Form form, std::uint32_t btf_id, bool on_return);

  // Runs `attach`, and books the site under `mechanism` or, on a std::system_error, as failed.
  void attempt(SiteId site, const char* mechanism, const std::function<void()>& attach);
  void attached(const char* mechanism, std::size_t count = 1) { mechanisms_[mechanism] += count; }
  void failed(SiteId site, const std::string& why) { failures_[why].push_back(site); }
  void failed(SiteId site, const std::system_error& error);

  // These keep what they make or are given until close().
  void hold(Descriptor attachment, SiteId site);
  void link_perf_event(const Descriptor& event, int program, SiteId site);
  Dispatcher& add_dispatcher(Dispatcher dispatcher, SiteId first_site);
  int keep(Descriptor table) { return tables_.emplace_back(std::move(table)).get(); }
  void note_trace_site(const std::string& event, SiteId site) { trace_sites_[event].push_back(site); }

  [[nodiscard]] std::vector<std::string> warnings() const;
  [[nodiscard]] const std::map<std::string, std::size_t>& mechanisms() const { return mechanisms_; }
  std::vector<MissedEvents> missed();
  void close();

 private:
  KernelSide& kernel_;
  std::vector<std::size_t> site_counts_;  // by handler
  std::map<std::tuple<std::uint32_t, std::uint32_t, std::uint32_t, std::uint32_t, bool, int, std::int64_t>,
           int>
      programs_;
  std::vector<Descriptor> held_;
  std::vector<SiteId> held_sites_;
  std::vector<Descriptor> tables_;
  std::deque<std::pair<Dispatcher, SiteId>> dispatchers_;
  std::map<std::string, std::vector<SiteId>> trace_sites_;
  std::map<std::string, std::size_t> mechanisms_;
  std::map<std::string, std::vector<SiteId>> failures_;
};

// `pid` and `cpu` are -1 for any. Throws std::system_error.
Descriptor open_perf_event(perf_event_attr attributes, int pid, int cpu);
// For the kprobe and uprobe event sources, whose type numbers vary.
perf_event_attr probe_attributes(const std::string& source, bool on_return);
perf_event_attr trace_event_attributes(std::uint64_t id);
std::vector<int> threads_in_tree(int pid);
// Opens an event on every thread of a process and of its descendants; later ones inherit it.
std::vector<Descriptor> open_in_process_tree(perf_event_attr attributes, int pid);

void open_readable_counters(Connector& connector);  // before any program is loaded
void attach_kernel_code(Connector& connector);
void attach_user_code(Connector& connector);
void attach_tracepoints(Connector& connector);
void attach_system_calls(Connector& connector);
void attach_counters(Connector& connector);
void attach_packets(Connector& connector);
void interrupt_running_processes(Connector& connector);
void attach_to_module(Connector& connector, const ModuleChannel& module);  // in place of all the above
std::vector<MissedEvents> detach_from_module(const Connector& connector, const ModuleChannel& module);

// In another build, a breakpoint could land inside an instruction and corrupt it. These two throw then.
void check_module_builds(const Connector& connector, const std::vector<SiteId>& sites);
Descriptor open_probed_file(const abi::UserCodeEvent& code);

}  // namespace spile::host
