// Attaches sites in programs and libraries. A breakpoint belongs to the file, so it also reaches the
// processes that start later.
#include <bpf/bpf.h>
#include <fmt/core.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <optional>

#include "platform/base/files.hpp"
#include "platform/system/processes.hpp"
#include "runtime/host/attach/background.hpp"
#include "runtime/host/attach/probed_file.hpp"
#include "runtime/host/bpf/assembler.hpp"
#include "runtime/host/bpf/connector.hpp"
#include "runtime/host/bpf/semaphores.hpp"

namespace spile::host {
namespace {

using abi::UserCodeEvent;

constexpr std::uint32_t uprobe_multi = 48;      // BPF_TRACE_UPROBE_MULTI, of Linux 6.6
constexpr int semaphore_shift = 32;             // within perf_event_attr::config
constexpr std::size_t most_single_uprobes = 8;  // the kernel waits for a grace period to remove each event

// For LoadRequest::path_to_uprobe_offset. Empty on a kernel that keeps these records some other way.
std::optional<std::array<std::uint32_t, 4>> path_to_uprobe_offset(KernelTypes& types) {
  try {
    return std::array{types.offset_of("task_struct", "utask"), types.offset_of("uprobe_task", "vaddr"),
                      types.offset_of("uprobe_dispatch_data", "tu"),
                      types.offset_of("trace_uprobe", "offset")};
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

LoadRequest uprobe_hook(const abi::Handler& handler, std::uint32_t attach_type = 0) {
  // Only a program that may sleep can read a page that is not resident.
  return {.form = abi::Form::registers,
          .program_type = BPF_PROG_TYPE_KPROBE,
          .attach_type = attach_type,
          .sleepable = handler.reads_user_memory,
          .is_uprobe = true};
}

// The sites of one handler in one file, which differ only in their offsets.
class SiteGroup {
 public:
  SiteGroup(Connector& connector, std::vector<SiteId> sites)
      : connector_(connector),
        sites_(std::move(sites)),
        common_(event(sites_[0])),
        file_(open_probed_file(common_)),
        // This names the very file that was checked, and has no spaces to confuse tracefs.
        path_(path_of(file_)) {}

  void attach() {
    if (chosen_process() == 0 && sites_.size() > 1 && attach_by_multi_link()) return;
    const bool prefers_tracefs = chosen_process() != 0 || sites_.size() > most_single_uprobes;
    if (follows_target() || (prefers_tracefs && connector_.trace_events.available()))
      return attach_through_tracefs();
    for (const SiteId site : sites_) attach_single(site);
  }

 private:
  [[nodiscard]] const UserCodeEvent& event(SiteId site) const {
    return connector_.event<UserCodeEvent>(site);
  }
  [[nodiscard]] const char* mechanism() const { return common_.on_return ? "uretprobe" : "uprobe"; }

  [[nodiscard]] bool follows_target() const { return common_.pid == 0 && connector_.target != 0; }
  // Gives 0 for every process.
  [[nodiscard]] int chosen_process() const {
    return follows_target() ? connector_.target : static_cast<int>(std::max<std::int64_t>(common_.pid, 0));
  }

  int program(SiteId site, std::uint32_t attach_type = 0) {
    return connector_.program(site, uprobe_hook(connector_.handler(site), attach_type),
                              Connector::Naming::cookie);
  }

  // An event has one cookie for all its sites, so this program looks its site up by the uprobe's offset.
  int program_for_offsets(const std::vector<SiteId>& sites, const std::array<std::uint32_t, 4>& path) {
    LoadRequest request = uprobe_hook(connector_.handler(sites[0]));
    request.path_to_uprobe_offset = path;
    request.site_cell =
        connector_.keep(make_map(BPF_MAP_TYPE_HASH, sizeof(std::uint32_t), sizeof(SiteId), sites.size()));
    for (const SiteId site : sites) {
      const auto offset = static_cast<std::uint32_t>(event(site).offset);
      check(bpf_map_update_elem(request.site_cell, &offset, &site, BPF_ANY), "cannot fill a table of sites");
    }
    return connector_.program(sites[0], request, Connector::Naming::cell);
  }

  Descriptor open_for_processes(const perf_event_attr& attributes) const {
    const bool for_all = chosen_process() == 0;
    const int thread = for_all ? -1 : static_cast<int>(live_thread(chosen_process()));
    Descriptor opened;
    run_to_its_end(
        [&] { opened = open_perf_event(attributes, thread, for_all ? online_cpus().front() : -1); });
    return opened;
  }

  void attach_single(SiteId site) {
    const int loaded = program(site);
    connector_.attempt(site, mechanism(), [&] {
      perf_event_attr attributes = probe_attributes("uprobe", common_.on_return);
      attributes.config |= event(site).semaphore << semaphore_shift;
      attributes.uprobe_path = reinterpret_cast<std::uintptr_t>(path_.c_str());
      attributes.probe_offset = event(site).offset;
      connector_.link_perf_event(open_for_processes(attributes), loaded, site);
    });
  }

  bool attach_by_multi_link() {
    std::vector<std::uint64_t> offsets, semaphores, cookies;
    for (const SiteId site : sites_) {
      offsets.push_back(event(site).offset);
      semaphores.push_back(event(site).semaphore);
      cookies.push_back(site);
    }
    if (connector_.types.function("bpf_uprobe_multi_link_attach") == 0) return false;
    // The part of bpf_attr that this takes; Debian 12's libbpf and headers do not have it.
    struct {
      std::uint32_t program, target, attach_type, link_flags;
      const void *path, *offsets, *semaphores, *cookies;
      std::uint32_t count, is_return, pid, padding;
    } request{std::uint32_t(program(sites_[0], uprobe_multi)),
              0,
              uprobe_multi,
              0,
              path_.c_str(),
              offsets.data(),
              semaphores.data(),
              cookies.data(),
              std::uint32_t(sites_.size()),
              common_.on_return ? 1U : 0U,
              0,
              0};
    Descriptor link;
    run_to_its_end(
        [&] { link.reset(static_cast<int>(syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof request))); });
    if (!link) return false;
    connector_.hold(std::move(link), sites_[0]);
    connector_.attached("multi-uprobe", sites_.size());
    return true;
  }

  // The kernel plants the breakpoints only in processes that have the event, and children inherit it. So
  // other users of the file pay nothing. Only an event that tracefs defines can be inherited, or hold many
  // sites.
  void attach_through_tracefs() {
    const bool reads_site = connector_.handler(sites_[0]).reads_site;
    const auto path = reads_site && sites_.size() > most_single_uprobes
                          ? path_to_uprobe_offset(connector_.types)
                          : std::nullopt;
    if (reads_site && !path) {
      for (const SiteId site : sites_) attach_event({site}, program(site));
      return;
    }
    std::vector<std::vector<std::uint64_t>> offsets;
    offsets.reserve(sites_.size());
    for (const SiteId site : sites_) offsets.push_back({event(site).offset});
    for (const std::vector<std::size_t>& layer : layers_of(offsets)) {
      std::vector<SiteId> sites(layer.size());
      std::transform(layer.begin(), layer.end(), sites.begin(),
                     [&](std::size_t index) { return sites_[index]; });
      attach_event(sites, path ? program_for_offsets(sites, *path) : program(sites[0]));
    }
  }

  Anchors& anchors() {
    if (!connector_.anchors) {
      connector_.anchors.emplace(connector_.types, connector_.target);
      connector_.chores.emplace_back([&anchors = *connector_.anchors] { anchors.tend(); });
    }
    return *connector_.anchors;
  }

  void attach_event(const std::vector<SiteId>& sites, int loaded) {
    try {
      const std::string name = connector_.trace_events.new_event();
      for (const SiteId site : sites) {
        std::string place = fmt::format("{}:{:#x}", path_, event(site).offset);
        if (event(site).semaphore != 0) place += fmt::format("({:#x})", event(site).semaphore);
        connector_.trace_events.add(TraceEvents::Space::user, name, common_.on_return ? "r" : "p", place);
      }
      const perf_event_attr attributes = trace_event_attributes(connector_.trace_events.id(name));
      // The program belongs to the trace event, so one link serves all the threads. It must not be on an
      // event that is inherited: since Linux 6.10, the first heir to exit would detach it.
      std::vector<Descriptor> inherited;
      perf_event_attr heritable = attributes;
      const bool is_traded = !forbid_trading(heritable, connector_.types);
      // The first event registers the uprobes.
      const Descriptor first = open_for_processes(attributes);
      if (chosen_process() != 0)
        inherited = open_in_process_tree(heritable, chosen_process(), follows_target());
      connector_.link_perf_event(first, loaded, sites[0]);
      for (Descriptor& opened : inherited) connector_.hold(std::move(opened), sites[0]);
      if (follows_target() && is_traded) anchors().add(attributes);
      connector_.attached(mechanism(), sites.size());
    } catch (const std::system_error& error) {
      if (sites.size() == 1) return connector_.failed(sites[0], error);
      // One instruction that the kernel cannot probe fails them all.
      const auto middle = sites.begin() + std::ssize(sites) / 2;
      attach_event({sites.begin(), middle}, loaded);
      attach_event({middle, sites.end()}, loaded);
    }
  }

  Connector& connector_;
  std::vector<SiteId> sites_;
  const UserCodeEvent& common_;
  Descriptor file_;
  std::string path_;
};

}  // namespace

void attach_sites(Connector& connector, const Sites<UserCodeEvent>& all_sites) {
  // At one place, the kernel runs the latest attachment first.
  std::map<std::tuple<unsigned, std::uint32_t, std::string, bool, std::int64_t>, std::vector<SiteId>,
           std::greater<>>
      groups;
  for (const SiteId site : all_sites) {
    const auto& code = connector.event<UserCodeEvent>(site);
    groups[{rank_at_one_place(code), connector.bundle.sites[site].handler, code.path, code.on_return,
            code.pid}]
        .push_back(site);
  }
  // A larger group may get a program of another kind.
  std::vector<SiteId> alone;
  for (const auto& [key, sites] : groups)
    if (sites.size() == 1) alone.push_back(sites[0]);
  connector.load_ahead(
      alone, [&](SiteId site) { return uprobe_hook(connector.handler(site)); }, Connector::Naming::cookie);
  for (auto& [key, sites] : groups) SiteGroup(connector, std::move(sites)).attach();
  raise_misplaced_semaphores(connector, all_sites);
}

}  // namespace spile::host
