#include "runtime/host/bpf/connector.hpp"

#include <bpf/bpf.h>
#include <fmt/format.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <set>
#include <thread>

#include "platform/base/files.hpp"
#include "platform/base/text.hpp"
#include "platform/system/processes.hpp"
#include "runtime/host/attach/background.hpp"
#include "runtime/host/attach/running_processes.hpp"

namespace spile::host {
namespace {

// Linux 6.7 counts the hits that a link's kprobes missed, in fields that older headers lack.
std::uint64_t missed_by_link(int link) {
  constexpr std::uint32_t kprobe = 3, kretprobe = 4;
  struct {
    std::uint32_t type, id, program;
    union {
      struct {
        std::uint64_t addresses, count_and_flags, missed;
      } multi;
      struct {
        std::uint32_t type;
        std::uint64_t name, length_and_offset, address, missed;
      } perf;
    };
  } info;
  std::memset(&info, 0, sizeof info);
  std::uint32_t size = sizeof info;
  if (bpf_obj_get_info_by_fd(link, &info, &size) != 0) return 0;
  if (info.type == BPF_LINK_TYPE_KPROBE_MULTI) return info.multi.missed;
  const bool is_kprobe = info.perf.type == kprobe || info.perf.type == kretprobe;
  return info.type == BPF_LINK_TYPE_PERF_EVENT && is_kprobe ? info.perf.missed : 0;
}

}  // namespace

Connector::Connector(const abi::Bundle& bundle, Programs& programs, HitCounters& hit_counters, int target)
    : Attachments(bundle, target),
      types(programs.kernel_types),
      understudies(*this, programs),
      loader_(programs),
      hit_counters_(hit_counters),
      site_counts_(bundle.handlers.size()) {
  for (const abi::Site& site : bundle.sites) ++site_counts_[site.handler];
  raise_limit_on_open_files();
}

void Connector::attach_all() {
  const auto start = std::chrono::steady_clock::now() - loader_.time_loading;
  trace_events.remove_leftovers();
  open_readable_counters(*this);
  attach_every_kind([this](const auto& sites) { attach_sites(*this, sites); });
  if (blocks_samples) count_lost_samples();
  const std::chrono::duration<double, std::milli> loading = loader_.time_loading,
                                                  both = std::chrono::steady_clock::now() - start;
  note(fmt::format("loading took {:.1f} ms, and attaching {:.1f} ms", loading.count(),
                   (both - loading).count()));
}

void Connector::count_lost_samples() {
  std::vector<SiteId> uncounted = sites<abi::WatchEvent>(), clocks = sites<abi::TimerEvent>();
  for (const SiteId site : sites<abi::PerfEvent>()) {
    const auto& counter = event<abi::PerfEvent>(site);
    // The kernel's other software events come from a task's own doing, and never from within a handler.
    if (!counter.counter.empty() ||
        (counter.type == PERF_TYPE_SOFTWARE && counter.config > PERF_COUNT_SW_TASK_CLOCK))
      continue;
    (counter.type == PERF_TYPE_SOFTWARE ? clocks : uncounted).push_back(site);
  }
  std::map<int, std::uint32_t> programs;
  for (const SiteId site : clocks)
    programs[program(site, sample_hook, Naming::cookie)] = bundle.sites[site].handler;
  try {
    if (!programs.empty()) lost_ticks_.emplace(programs, types);
  } catch (const std::runtime_error&) {
    uncounted.insert(uncounted.end(), clocks.begin(), clocks.end());
  }
  for (const SiteId site : clocks) {
    if (lost_ticks_ && site_counts_[bundle.sites[site].handler] == 1)
      understudies.attach_at_tick(site, program(site, sample_hook, Naming::cookie));
  }
  for (const SiteId site : uncounted)
    warn(site,
         "the kernel drops the hits that interrupt one of this script's kprobes, and does not count them");
}

Connector::ProgramKey Connector::complete(LoadRequest& hook, SiteId site, Naming naming) {
  hook.handler = bundle.sites[site].handler;
  hook.counters = counters.get();
  const abi::Event& kind = bundle.sites[site].event;
  if (!std::holds_alternative<abi::TimerEvent>(kind) && !std::holds_alternative<abi::PacketEvent>(kind))
    hook.cgroup = cgroup;
  hook.may_be_preempted = hook.is_uprobe && (hook.sleepable || is_fully_preemptible());
  const bool site_varies = handler(site).reads_site && site_counts_[hook.handler] > 1;
  if (!site_varies || naming != Naming::cell) {
    hook.site_cell = -1;
    hook.path_to_uprobe_offset.reset();
  }
  if (!site_varies || naming == Naming::constant) hook.site = site;
  hook.shortcut = hit_counters_.shortcut_for_target(site, hook);
  const std::int64_t own_site = site_varies && naming == Naming::constant ? std::int64_t{site} : -1;
  return {
      hook.handler,      hook.form,           hook.program_type,   hook.attach_type,      hook.attach_btf_id,
      hook.sleepable,    hook.is_uprobe,      hook.imitated_event, hook.site_cell,        own_site,
      hook.cgroup.level, hook.argument_sizes, hook.cue.cell,       hook.cue.is_understudy};
}

int Connector::program(SiteId site, LoadRequest hook, Naming naming) {
  const ProgramKey key = complete(hook, site, naming);
  blocks_samples |= hook.imitated_event || (hook.program_type == BPF_PROG_TYPE_KPROBE && !hook.is_uprobe);
  if (const auto known = programs_.find(key); known != programs_.end()) return known->second;
  return programs_[key] = hit_counters_.covers(site) ? load_counter(site, hook, naming) : loader_.load(hook);
}

int Connector::load_counter(SiteId site, const LoadRequest& request, Naming naming) {
  Descriptor counter = hit_counters_.load(site, request);
  // A kprobe has other ways to miss a hit, and a dispatcher does not know whose it has missed.
  const bool skips_are_hits =
      naming == Naming::constant &&
      (request.program_type == BPF_PROG_TYPE_TRACING || request.program_type == BPF_PROG_TYPE_RAW_TRACEPOINT);
  return skips_are_hits && survives_skips(site) ? hit_counters_.count_skips(std::move(counter), site)
                                                : loader_.adopt(request.handler, std::move(counter));
}

void Connector::load_ahead(const std::vector<SiteId>& sites,
                           const std::function<LoadRequest(SiteId)>& hook_of, Naming naming) {
  if (std::thread::hardware_concurrency() < 2) return;
  std::map<ProgramKey, std::size_t> indexes;
  std::vector<LoadRequest> requests;
  for (const SiteId site : sites) {
    if (hit_counters_.covers(site)) continue;
    LoadRequest request = hook_of(site);
    const ProgramKey key = complete(request, site, naming);
    if (!programs_.contains(key) && indexes.emplace(key, requests.size()).second) requests.push_back(request);
  }
  if (requests.size() < 2) return;
  const std::vector<int> loaded = loader_.load_side_by_side(requests);
  for (const auto& [key, index] : indexes)
    if (loaded[index] >= 0) programs_[key] = loaded[index];
}

bool Connector::try_trampoline(SiteId site, abi::Form form, std::uint32_t btf_id, bool on_return) {
  LoadRequest hook = trampoline_hook(form, btf_id, on_return);
  if (hook.attach_btf_id == 0) return false;
  const auto attach = [&](bool sleepable) {
    hook.sleepable = sleepable;
    try {
      const int loaded = program(site, hook, Naming::constant);
      hold(Descriptor(check(bpf_raw_tracepoint_open(nullptr, loaded), "cannot attach")), site);
      return true;
    } catch (const std::runtime_error& error) {
      // The verifier's log ends with its reason.
      const std::vector<std::string_view> lines = split(error.what(), "\n");
      note(fmt::format(
          "probe {} cannot use {}: {}", bundle.sites[site].point,
          sleepable ? "a trampoline that waits for pages" : "a trampoline",
          fmt::join(lines.end() - std::min<std::ptrdiff_t>(std::ssize(lines), 3), lines.end(), " ")));
      return false;
    }
  };
  // At a system call's wrapper a handler may wait for a page, if the kernel has error injection built in.
  const bool may_sleep = form == abi::Form::system_call && handler(site).reads_user_memory;
  if (!(may_sleep && attach(true)) && !attach(false)) return false;
  attached(on_return ? "fexit" : "fentry");
  return true;
}

LoadRequest Connector::best_tracepoint_hook(SiteId site) {
  const auto& tracepoint = event<abi::TracepointEvent>(site);
  if (tracepoint.module != "kernel" || !loader_.gains_from_typed_arguments(bundle.sites[site].handler))
    return raw_tracepoint_hook;
  const LoadRequest typed{.form = abi::Form::arguments,
                          .program_type = BPF_PROG_TYPE_TRACING,
                          .attach_type = BPF_TRACE_RAW_TP,
                          .attach_btf_id = types.tracepoint(tracepoint.name)};
  return typed.attach_btf_id != 0 ? typed : raw_tracepoint_hook;
}

bool Connector::try_typed_tracepoint(SiteId site) {
  const LoadRequest hook = best_tracepoint_hook(site);
  if (hook.attach_btf_id == 0) return false;
  try {
    const int loaded = program(site, hook, Naming::constant);
    hold(Descriptor(check(bpf_raw_tracepoint_open(nullptr, loaded), "cannot attach")), site);
  } catch (const std::runtime_error&) {
    return false;
  }
  attached("raw tracepoint");
  return true;
}

bool Connector::try_multi_link(SiteId site, LoadRequest hook, const bpf_link_create_opts& options) {
  hook.program_type = BPF_PROG_TYPE_KPROBE;
  hook.attach_type = BPF_TRACE_KPROBE_MULTI;
  const int loaded =
      program(site, hook, options.kprobe_multi.cookies != nullptr ? Naming::cookie : Naming::constant);
  Descriptor link(bpf_link_create(loaded, 0, BPF_TRACE_KPROBE_MULTI, &options));
  if (!link) return false;
  hold(std::move(link), site);
  attached("multi-kprobe", options.kprobe_multi.cnt);
  return true;
}

void Connector::hold(Descriptor attachment, SiteId site) {
  held_.push_back(std::move(attachment));
  held_sites_.push_back(site);
}

void Connector::link_perf_event(const Descriptor& event, int program, SiteId site) {
  bpf_link_create_opts options{.sz = sizeof options};
  options.perf_event.bpf_cookie = site;
  // The link keeps the event open.
  Descriptor link(check(bpf_link_create(program, event.get(), BPF_PERF_EVENT, &options), "cannot attach"));
  check(ioctl(event.get(), PERF_EVENT_IOC_ENABLE, 0), "cannot enable it");
  hold(std::move(link), site);
}

void Connector::link_raw_tracepoint(int program, SiteId site) {
  const std::string& name = event<abi::TracepointEvent>(site).name;
  hold(Descriptor(check(bpf_raw_tracepoint_open(name.c_str(), program), "the kernel refused it")), site);
}

// The kernel counts for a dispatcher as a whole, which at a system call tracepoint sees every call.
std::vector<MissedEvents> Connector::missed_by_dispatchers() const {
  std::vector<MissedEvents> missed;
  for (const Dispatcher& dispatcher : dispatchers_) {
    std::set<std::uint32_t> handlers;
    bool has_calls = false, has_every_call = false;
    for (const SiteId site : dispatcher.sites()) {
      handlers.insert(bundle.sites[site].handler);
      const auto* call = std::get_if<abi::SystemCallEvent>(&bundle.sites[site].event);
      has_calls |= call != nullptr;
      has_every_call |= call != nullptr && call->number == abi::SystemCallEvent::any;
    }
    missed.push_back(
        {{handlers.begin(), handlers.end()}, dispatcher.skipped(), has_calls && !has_every_call});
  }
  return missed;
}

std::vector<MissedEvents> Connector::detach() {
  std::map<std::uint32_t, std::uint64_t> by_handler;
  if (lost_ticks_) by_handler = lost_ticks_->by_handler();
  const auto add = [&](SiteId site, std::uint64_t count) {
    if (count > 0) by_handler[bundle.sites[site].handler] += count;
  };
  for (const auto& [event, counts] : trace_events.missed()) {
    const auto ours = trace_sites_.find(event);
    if (ours == trace_sites_.end()) continue;
    for (std::size_t i = 0; i < counts.size() && i < ours->second.size(); ++i)
      add(ours->second[i], counts[i]);
  }
  for (std::size_t i = 0; i < held_.size(); ++i) {
    const auto is_counted = [&](const auto& entry) {
      return std::find(entry.second.begin(), entry.second.end(), held_sites_[i]) != entry.second.end();
    };
    if (std::none_of(trace_sites_.begin(), trace_sites_.end(), is_counted))
      add(held_sites_[i], missed_by_link(held_[i].get()));
  }
  std::vector<MissedEvents> missed = missed_by_dispatchers();
  const std::vector<std::uint64_t> reentries = loader_.recursion_misses();
  for (const std::uint32_t handler : loader_.understudied) by_handler[handler] += reentries[handler];
  for (const auto& [handler, count] : by_handler) missed.push_back({{handler}, count});
  for (auto [handler, taken] : understudies.hits_taken()) {
    // A dispatcher's count, which other handlers share, comes last.
    for (auto each = missed.rbegin(); each != missed.rend(); ++each) {
      if (std::ranges::count(each->handlers, handler) == 0) continue;
      const std::uint64_t made_up = std::min(each->count, taken);
      each->count -= made_up;
      taken -= made_up;
    }
  }
  close();
  return missed;
}

void Connector::close() {
  chores.clear();
  anchors.reset();
  close_attachments(std::exchange(held_, {}), !sites<abi::UserCodeEvent>().empty());
  held_sites_.clear();
  lost_ticks_.reset();
  dispatchers_.clear();
  trace_sites_.clear();
  trace_events.remove();
}

Descriptor open_perf_event(perf_event_attr attributes, int pid, int cpu) {
  attributes.size = sizeof attributes;
  const long fd = syscall(SYS_perf_event_open, &attributes, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
  return Descriptor(static_cast<int>(check(fd, "the kernel refused it")));
}

perf_event_attr probe_attributes(const std::string& source, bool on_return) {
  const std::string type = read_file_or_empty("/sys/bus/event_source/devices/" + source + "/type");
  if (type.empty()) throw_errno("this kernel has no " + source + " events", ENOTSUP);
  perf_event_attr attributes{};
  attributes.type = std::stoul(type);
  attributes.config = on_return ? 1 : 0;
  return attributes;
}

perf_event_attr trace_event_attributes(std::uint64_t id) {
  perf_event_attr attributes{};
  attributes.type = PERF_TYPE_TRACEPOINT;
  attributes.config = id;
  return attributes;
}

std::vector<Descriptor> open_in_process_tree(perf_event_attr attributes, int pid, bool with_descendants) {
  attributes.inherit = 1;
  attributes.inherit_thread = with_descendants ? 0 : 1;
  std::vector<Descriptor> events;
  for (const int thread : threads_in_tree(pid)) {
    if (!with_descendants && tgkill(pid, thread, 0) != 0) continue;
    try {
      events.push_back(open_perf_event(attributes, thread, -1));
    } catch (const std::system_error& error) {
      if (error.code() != std::errc::no_such_process) throw;
    }
  }
  if (events.empty()) throw_errno(fmt::format("cannot follow process {}", pid), ESRCH);
  return events;
}

}  // namespace spile::host
