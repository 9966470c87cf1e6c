#include "runtime/host/module/module_sites.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/hw_breakpoint.h>
#include <sys/file.h>

#include <linux/perf_event.h>
#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "platform/base/files.hpp"
#include "platform/system/kallsyms.hpp"
#include "runtime/host/attach/probed_file.hpp"
#include "runtime/host/attach/running_kernel.hpp"
#include "runtime/host/attach/running_processes.hpp"

namespace spile::host {
namespace {

namespace fs = std::filesystem;

// For each probe on a function's entry, the kernel rewrites ftrace's calls twice, which is slow.
constexpr std::size_t most_ftrace_probes = 8;
constexpr std::size_t least_pending_returns = 128, most_pending_returns = 4096;
constexpr std::size_t pending_returns_in_all = 1 << 18;

template <std::size_t size>
void set_text(char (&field)[size], const std::string& text) {
  if (text.size() >= size) throw_errno("its name is too long", ENAMETOOLONG);
  text.copy(field, size - 1);
}

class ModuleSites final : public Attachments {
 public:
  ModuleSites(const abi::Bundle& bundle, const ModuleChannel& module, int target)
      : Attachments(bundle, target), module_(module) {
    if (bundle.module.looks_up_symbols) name_symbols();
    attach_every_kind([this](const auto& sites) { attach_sites(sites); });
  }

  std::vector<MissedEvents> detach() override {
    module_.ask(SPILE_DETACH_ALL, nullptr, "cannot detach the module's probes");
    std::vector<MissedEvents> missed;
    for (const spile_misses& misses : module_.misses(bundle.handlers.size()))
      missed.push_back({{static_cast<std::uint32_t>(missed.size())}, misses.undelivered});
    return missed;
  }

 private:
  [[nodiscard]] spile_attachment request_for(SiteId site, spile_attachment_kind kind,
                                             bool on_return = false) const {
    return {.kind = kind, .site = site, .handler = bundle.sites[site].handler, .on_return = on_return};
  }

  void send(const spile_attachment& request) const {
    module_.ask(SPILE_ATTACH, &request, "the kernel refused it");
  }

  template <typename Event>
  void attach_each(const Sites<Event>& sites, const char* mechanism) {
    for (const SiteId site : sites) attempt(site, mechanism, [&] { attach(site, event<Event>(site)); });
  }

  void attach_sites(const Sites<abi::LifecycleEvent>& /*raised_by_staprun*/) {}
  void attach_sites(const Sites<abi::TracepointEvent>& sites) { attach_each(sites, "tracepoint"); }
  void attach_sites(const Sites<abi::SystemCallEvent>& sites) {
    attach_each(sites, "system call tracepoint");
  }
  void attach_sites(const Sites<abi::TimerEvent>& sites) { attach_each(sites, "timer"); }
  void attach_sites(const Sites<abi::PacketEvent>& sites) { attach_each(sites, "netfilter hook"); }

  void name_symbols() const {
    std::map<spile_word, spile_word> addresses;  // by hash; as in the kernel, the first of a name wins
    const std::string text = read_file_or_empty("/proc/kallsyms");
    for (const std::string_view line : split(text, "\n")) {
      const KernelSymbol symbol = parse_kallsyms_line(line);
      addresses.emplace(spile_hash_name(std::string(symbol.name).c_str()), symbol.address);
    }
    std::vector<spile_word> table{addresses.size()};
    for (const auto& [hash, address] : addresses) table.insert(table.end(), {hash, address});
    module_.ask(SPILE_NAME_SYMBOLS, table.data(), "cannot give the module the kernel's symbols");
  }

  void attach_sites(const Sites<abi::KernelCodeEvent>& sites) {
    check_module_builds(sites);
    // At one place, the kernel runs the latest attachment first. Returns come last so that, like BPF's, their
    // probes never run between those of an entry.
    for (const bool on_return : {false, true}) {
      for (auto site = sites.rbegin(); site != sites.rend(); ++site) {
        const auto& code = event<abi::KernelCodeEvent>(*site);
        if (code.on_return != on_return) continue;
        attempt(*site, on_return ? "kretprobe" : "kprobe", [&] { attach(*site, code, sites.size()); });
      }
    }
  }

  void attach(SiteId site, const abi::KernelCodeEvent& code, std::size_t site_count) const {
    spile_attachment request = request_for(site, SPILE_KERNEL_CODE, code.on_return);
    const bool is_in_module = code.address.module != "kernel";
    if (is_in_module) set_text(request.module, code.address.module);
    set_text(request.name, is_in_module ? code.address.module + ':' + code.symbol : code.address.base);
    const std::size_t pending =
        std::clamp(pending_returns_in_all / site_count, least_pending_returns, most_pending_returns);
    request.kernel_code = {.symbol_offset = is_in_module ? code.symbol_offset : code.address.offset,
                           .pending_returns = std::max<unsigned>(code.max_active, pending)};
    const std::vector<std::uint64_t> addresses = run_time_addresses(code.address);
    if (addresses.empty()) send(request);
    for (const std::uint64_t address : addresses) {
      request.kernel_code.address = address + code.past_ftrace;
      const bool skips_ftrace = site_count > most_ftrace_probes && code.past_ftrace != 0 && !code.on_return;
      if (skips_ftrace && module_.attempt(SPILE_ATTACH, &request) == 0) continue;
      request.kernel_code.address = address;
      send(request);
    }
  }

  void attach_sites(Sites<abi::UserCodeEvent> sites) {
    std::ranges::sort(sites, {}, [&](SiteId site) {
      return std::pair(rank_at_one_place(event<abi::UserCodeEvent>(site)), site);
    });
    std::map<std::string, Descriptor> files;
    for (auto site = sites.rbegin(); site != sites.rend(); ++site) {
      const auto& code = event<abi::UserCodeEvent>(*site);
      if (!files.contains(code.path)) files[code.path] = open_probed_file(code);
      if (code.semaphore != 0 && is_semaphore_misplaced(*ElfFile::try_read(files[code.path]), code.semaphore))
        warn(*site, misplaced_semaphore_warning);
      spile_attachment request = request_for(*site, SPILE_USER_CODE, code.on_return);
      request.user_code = {.offset = code.offset,
                           .semaphore = code.semaphore,
                           .file = files[code.path].get(),
                           .pid = code.pid > 0 ? static_cast<int>(code.pid) : target,
                           .with_descendants = code.pid <= 0 && target != 0,
                           .may_sleep = handler(*site).reads_user_memory};
      attempt(*site, code.on_return ? "uretprobe" : "uprobe", [&] { send(request); });
    }
  }

  void attach(SiteId site, const abi::TracepointEvent& event) const {
    spile_attachment request = request_for(site, SPILE_TRACEPOINT);
    if (event.module != "kernel") set_text(request.module, event.module);
    set_text(request.name, event.name);
    send(request);
  }

  void attach(SiteId site, const abi::SystemCallEvent& call) const {
    spile_attachment request = request_for(site, SPILE_SYSTEM_CALL, call.on_return);
    request.system_call = {call.number, call.is_32_bit};
    send(request);
  }

  void attach(SiteId site, const abi::TimerEvent& timer) const {
    spile_attachment request = request_for(site, SPILE_TIMER);
    request.timer = {timer.interval_ns, timer.jitter_ns};
    send(request);
  }

  void attach(SiteId site, const abi::PacketEvent& packet) const {
    spile_attachment request = request_for(site, SPILE_PACKET);
    request.packet = {packet.family, packet.hook, packet.priority};
    send(request);
  }

  // With `pid` 0, on every CPU.
  void attach_counter(SiteId site, const spile_counter& counter, int pid, const char* mechanism) {
    const auto request_on = [=, this](int thread, int cpu) {
      spile_attachment request = request_for(site, SPILE_COUNTER);
      request.counter = counter;
      request.counter.thread = thread;
      request.counter.cpu = cpu;
      return request;
    };
    if (pid == 0)
      return attempt_on_each_cpu(site, mechanism, [=, this](int cpu) { send(request_on(-1, cpu)); });
    attempt(site, mechanism, [&] {
      bool follows_any = false;
      for (const int thread : threads_in_tree(pid)) {
        const spile_attachment request = request_on(thread, -1);
        const int error = module_.attempt(SPILE_ATTACH, &request);
        if (error != 0 && error != ESRCH) throw_errno("the kernel refused it", error);
        follows_any |= error == 0;
      }
      if (!follows_any) throw_errno(fmt::format("cannot follow process {}", pid), ESRCH);
    });
  }

  void attach_sites(const Sites<abi::PerfEvent>& sites) {
    std::set<std::uint32_t> read_counters;
    for (const SiteId site : sites) {
      const auto& counter = event<abi::PerfEvent>(site);
      const bool is_read = !counter.counter.empty();
      if (is_read && !read_counters.insert(counter.counter_number).second) continue;
      attach_counter(site,
                     {.config = counter.config,
                      .period = is_read ? 0 : counter.period,
                      .type = counter.type,
                      .period_is_frequency = !is_read && counter.period_is_frequency,
                      .number = counter.counter_number},
                     counter.follows_target ? target : 0, "perf event");
    }
  }

  void attach_sites(const Sites<abi::WatchEvent>& sites) {
    for (const SiteId site : sites) {
      const auto& watch = event<abi::WatchEvent>(site);
      const int pid = !watch.in_user_space ? 0 : watch.pid != 0 ? static_cast<int>(watch.pid) : target;
      if (watch.in_user_space && pid == 0) {
        failed(site, "process.data needs a process: use -c or -x");
        continue;
      }
      attach_counter(site,
                     {.period = 1,
                      .watched_address = watch.in_user_space ? watch.address.offset : relocate(watch.address),
                      .watched_length = watch.length,
                      .type = PERF_TYPE_BREAKPOINT,
                      .watched_access = watch.on_read ? HW_BREAKPOINT_RW : HW_BREAKPOINT_W},
                     pid, "hardware breakpoint");
    }
  }

  void add_entry(SiteId site, spile_attachment_kind kind, const fs::path& path,
                 const spile_file& file) const {
    spile_attachment request = request_for(site, kind);
    set_text(request.name, path);
    request.file = file;
    module_.ask(SPILE_ATTACH, &request, "cannot make /proc/" + path.string());
  }

  // The kernel warns when a name in /proc is taken twice, so each is looked for first, under a lock.
  void attach_sites(const Sites<abi::FileEvent>& sites) {
    if (sites.empty()) return;
    const Descriptor lock(check(open("/proc", O_RDONLY | O_CLOEXEC), "cannot open /proc"));
    check(flock(lock.get(), LOCK_EX), "cannot lock /proc");
    const fs::path top = "systemtap", folder = top / bundle.name;
    if (fs::exists("/proc" / folder))
      throw std::runtime_error(fmt::format("a script named {} is already running", bundle.name));

    std::map<std::string, unsigned> modes;
    for (const SiteId site : sites) {
      const auto& file = event<abi::FileEvent>(site);
      modes[file.path] |= (file.on_write ? 0222 : 0444) & ~file.umask;
    }
    for (const SiteId site : sites) {
      const auto& file = event<abi::FileEvent>(site);
      const fs::path path = folder / file.path;
      fs::path above;
      for (const fs::path& part : path.parent_path()) {
        above /= part;
        if (!fs::exists("/proc" / above)) add_entry(site, SPILE_FOLDER, above, {.is_shared = above == top});
      }
      if (!fs::is_directory("/proc" / above) || fs::is_directory("/proc" / path))
        throw std::runtime_error(
            fmt::format("the procfs path {} has a file and a folder of one name", file.path));
      add_entry(site, SPILE_FILE, path, {.mode = modes[file.path], .on_write = file.on_write});
      attached("file in /proc");
    }
  }

  const ModuleChannel& module_;
};

}  // namespace

std::unique_ptr<Attachments> attach_to_module(const abi::Bundle& bundle, const ModuleChannel& module,
                                              int target) {
  return std::make_unique<ModuleSites>(bundle, module, target);
}

}  // namespace spile::host
