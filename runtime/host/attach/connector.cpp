#include "runtime/host/attach/connector.hpp"

#include <bpf/bpf.h>
#include <fmt/core.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <sstream>

#include "platform/base/files.hpp"
#include "runtime/host/attach/background.hpp"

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

void list_threads(int pid, std::vector<int>& threads) {
  std::error_code gone;
  for (const auto& task : std::filesystem::directory_iterator(fmt::format("/proc/{}/task", pid), gone)) {
    threads.push_back(std::stoi(task.path().filename()));
    std::istringstream children(read_file_or_empty(task.path() / "children"));
    for (int child = 0; children >> child;)
      if (child != getpid()) list_threads(child, threads);
  }
}

// In a pid namespace that has no /proc of its own, the numbers there are not ours.
bool proc_matches_namespace() {
  std::error_code unmounted;
  return std::filesystem::read_symlink("/proc/self", unmounted) == std::to_string(getpid());
}

}  // namespace

Connector::Connector(const abi::Bundle& bundle, KernelSide& kernel, int target)
    : bundle(bundle), target(target), kernel_(kernel), site_counts_(bundle.handlers.size()) {
  for (const abi::Site& site : bundle.sites) ++site_counts_[site.handler];
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

int Connector::program(SiteId site, LoadRequest hook, Naming naming) {
  hook.handler = bundle.sites[site].handler;
  hook.counters = counters.get();
  const bool site_varies = handler(site).reads_site && site_counts_[hook.handler] > 1;
  if (!site_varies || naming != Naming::cell) {
    hook.site_cell = -1;
    hook.path_to_uprobe_offset.reset();
  }
  if (!site_varies || naming == Naming::constant) hook.site = site;
  const std::int64_t own_site = site_varies && naming == Naming::constant ? std::int64_t{site} : -1;
  const std::tuple key{hook.handler,   hook.program_type, hook.attach_type, hook.attach_btf_id,
                       hook.sleepable, hook.site_cell,    own_site};
  const auto known = programs_.find(key);
  return known != programs_.end() ? known->second : programs_[key] = kernel_.load(hook);
}

bool Connector::try_trampoline(SiteId site, abi::Form form, std::uint32_t btf_id, bool on_return) {
  LoadRequest hook{.form = form,
                   .program_type = BPF_PROG_TYPE_TRACING,
                   .attach_type = on_return ? BPF_TRACE_FEXIT : BPF_TRACE_FENTRY,
                   .attach_btf_id = btf_id};
  if (hook.attach_btf_id == 0) return false;
  const auto attach = [&](bool sleepable) {
    hook.sleepable = sleepable;
    try {
      const int loaded = program(site, hook, Naming::constant);
      hold(Descriptor(check(bpf_raw_tracepoint_open(nullptr, loaded), "cannot attach")), site);
      return true;
    } catch (const std::runtime_error&) {
      return false;
    }
  };
  // At a system call's wrapper a handler may wait for a page, such as that of a path which is a literal.
  const bool may_sleep = form == abi::Form::system_call && handler(site).reads_user_memory;
  if (!(may_sleep && attach(true)) && !attach(false)) return false;
  attached(on_return ? "fexit" : "fentry");
  return true;
}

void Connector::attempt(SiteId site, const char* mechanism, const std::function<void()>& attach) {
  try {
    attach();
    attached(mechanism);
  } catch (const std::system_error& error) {
    failed(site, error);
  }
}

void Connector::failed(SiteId site, const std::system_error& error) {
  const bool refused =
      error.code() == std::errc::permission_denied || error.code() == std::errc::operation_not_permitted;
  failed(site, error.what() + std::string(refused ? "; stap --check names what is missing" : ""));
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

Dispatcher& Connector::add_dispatcher(Dispatcher dispatcher, SiteId first_site) {
  return dispatchers_.emplace_back(std::move(dispatcher), first_site).first;
}

std::vector<std::string> Connector::warnings() const {
  std::vector<std::string> lines;
  for (const auto& [why, sites] : failures_) {
    const std::string others = sites.size() > 1 ? fmt::format(" and {} more", sites.size() - 1) : "";
    lines.push_back(
        fmt::format("probe {}{}: registration error: {}", bundle.sites[sites[0]].point, others, why));
  }
  return lines;
}

std::vector<MissedEvents> Connector::missed() {
  std::map<std::uint32_t, std::uint64_t> by_handler;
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
    const bool is_kprobe = std::holds_alternative<abi::KernelCodeEvent>(bundle.sites[held_sites_[i]].event);
    if (is_kprobe && std::none_of(trace_sites_.begin(), trace_sites_.end(), is_counted))
      add(held_sites_[i], missed_by_link(held_[i].get()));
  }
  for (const auto& [dispatcher, site] : dispatchers_) add(site, dispatcher.skipped());

  std::vector<MissedEvents> missed;
  missed.reserve(by_handler.size());
  for (const auto& [handler, count] : by_handler) missed.push_back({handler, count});
  return missed;
}

void Connector::close() {
  chores.clear();
  close_attachments(std::exchange(held_, {}));
  held_sites_.clear();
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

std::vector<int> threads_in_tree(int pid) {
  std::vector<int> threads;
  if (proc_matches_namespace()) list_threads(pid, threads);
  if (threads.empty()) threads.push_back(pid);
  return threads;
}

std::vector<Descriptor> open_in_process_tree(perf_event_attr attributes, int pid) {
  attributes.inherit = 1;
  std::vector<Descriptor> events;
  for (const int thread : threads_in_tree(pid)) {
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
