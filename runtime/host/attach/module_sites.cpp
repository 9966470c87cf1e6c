// Tells a script's kernel module where its sites are. The module does the attaching.
#include <fcntl.h>
#include <fmt/core.h>
#include <linux/hw_breakpoint.h>
#include <sys/file.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <sstream>

#include "platform/base/files.hpp"
#include "runtime/host/attach/connector.hpp"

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

class ModuleSites {
 public:
  ModuleSites(Connector& connector, const ModuleChannel& module) : connector_(connector), module_(module) {}

  void attach() {
    if (connector_.bundle.module.looks_up_symbols) name_symbols();
    attach_kernel_code();
    attach_user_code();
    attach_each<abi::TracepointEvent>("tracepoint");
    attach_each<abi::SystemCallEvent>("system call tracepoint");
    attach_each<abi::TimerEvent>("timer");
    attach_each<abi::PerfEvent>("perf event");
    attach_each<abi::WatchEvent>("hardware breakpoint");
    attach_each<abi::PacketEvent>("netfilter hook");
    attach_files();
  }

 private:
  [[nodiscard]] spile_attachment request_for(SiteId site, spile_attachment_kind kind,
                                             bool on_return = false) const {
    return {
        .kind = kind, .site = site, .handler = connector_.bundle.sites[site].handler, .on_return = on_return};
  }

  void send(const spile_attachment& request) const {
    module_.ask(SPILE_ATTACH, &request, "the kernel refused it");
  }

  template <typename Event>
  void attach_each(const char* mechanism) {
    for (const SiteId site : connector_.sites<Event>())
      connector_.attempt(site, mechanism, [&] { attach(site, connector_.event<Event>(site)); });
  }

  void name_symbols() const {
    std::map<spile_word, spile_word> addresses;  // by hash; as in the kernel, the first of a name wins
    std::istringstream lines(read_file_or_empty("/proc/kallsyms"));
    for (std::string line; std::getline(lines, line);) {
      const std::size_t start = line.find(' ') + 3;
      const std::string name = line.substr(start, line.find('\t') - start);
      addresses.emplace(spile_hash_name(name.c_str()), std::strtoull(line.c_str(), nullptr, 16));
    }
    std::vector<spile_word> table{addresses.size()};
    for (const auto& [hash, address] : addresses) table.insert(table.end(), {hash, address});
    module_.ask(SPILE_NAME_SYMBOLS, table.data(), "cannot give the module the kernel's symbols");
  }

  void attach_kernel_code() {
    const std::vector<SiteId> sites = connector_.sites<abi::KernelCodeEvent>();
    check_module_builds(connector_, sites);
    // At one place, the kernel runs the latest attachment first. Returns come last so that, like BPF's, their
    // probes never run between those of an entry.
    for (const bool on_return : {false, true}) {
      for (auto site = sites.rbegin(); site != sites.rend(); ++site) {
        const auto& code = connector_.event<abi::KernelCodeEvent>(*site);
        if (code.on_return != on_return) continue;
        connector_.attempt(*site, on_return ? "kretprobe" : "kprobe",
                           [&] { attach(*site, code, sites.size()); });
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

  void attach_user_code() {
    const std::vector<SiteId> sites = connector_.sites<abi::UserCodeEvent>();
    std::map<std::string, Descriptor> files;
    for (auto site = sites.rbegin(); site != sites.rend(); ++site) {
      const auto& code = connector_.event<abi::UserCodeEvent>(*site);
      if (!files.contains(code.path)) files[code.path] = open_probed_file(code);
      spile_attachment request = request_for(*site, SPILE_USER_CODE, code.on_return);
      request.user_code = {.offset = code.offset,
                           .semaphore = code.semaphore,
                           .file = files[code.path].get(),
                           .pid = code.pid != 0 ? static_cast<int>(code.pid) : connector_.target,
                           .with_descendants = code.pid == 0 && connector_.target != 0,
                           .may_sleep = connector_.handler(*site).reads_user_memory};
      connector_.attempt(*site, code.on_return ? "uretprobe" : "uprobe", [&] { send(request); });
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
  void attach_counter(SiteId site, const spile_counter& counter, int pid) const {
    spile_attachment request = request_for(site, SPILE_COUNTER);
    request.counter = counter;
    int error = ESRCH;
    for (const int place : pid != 0 ? threads_in_tree(pid) : online_cpus()) {
      request.counter.thread = pid != 0 ? place : -1;
      request.counter.cpu = pid != 0 ? -1 : place;
      const int result = module_.attempt(SPILE_ATTACH, &request);
      if (result != 0 && result != ESRCH) throw_errno("the kernel refused it", result);
      if (result == 0) error = 0;
    }
    if (error != 0) throw_errno(fmt::format("cannot follow process {}", pid), error);
  }

  void attach(SiteId site, const abi::PerfEvent& event) {
    const bool is_read = !event.counter.empty();
    if (is_read && !read_counters_.insert(event.counter_number).second) return;
    attach_counter(site,
                   {.config = event.config,
                    .period = is_read ? 0 : event.period,
                    .type = event.type,
                    .period_is_frequency = !is_read && event.period_is_frequency,
                    .number = event.counter_number},
                   event.follows_target ? connector_.target : 0);
  }

  void attach(SiteId site, const abi::WatchEvent& watch) const {
    const int pid = !watch.in_user_space ? 0
                    : watch.pid != 0     ? static_cast<int>(watch.pid)
                                         : connector_.target;
    if (watch.in_user_space && pid == 0) throw_errno("process.data needs a process: use -c or -x", ESRCH);
    attach_counter(site,
                   {.period = 1,
                    .watched_address = watch.in_user_space ? watch.address.offset : relocate(watch.address),
                    .watched_length = watch.length,
                    .type = PERF_TYPE_BREAKPOINT,
                    .watched_access = watch.on_read ? HW_BREAKPOINT_RW : HW_BREAKPOINT_W},
                   pid);
  }

  void add_entry(SiteId site, spile_attachment_kind kind, const fs::path& path,
                 const spile_file& file) const {
    spile_attachment request = request_for(site, kind);
    set_text(request.name, path);
    request.file = file;
    module_.ask(SPILE_ATTACH, &request, "cannot make /proc/" + path.string());
  }

  // The kernel warns when a name in /proc is taken twice, so each is looked for first, under a lock.
  void attach_files() {
    const std::vector<SiteId> sites = connector_.sites<abi::FileEvent>();
    if (sites.empty()) return;
    const Descriptor lock(check(open("/proc", O_RDONLY | O_CLOEXEC), "cannot open /proc"));
    check(flock(lock.get(), LOCK_EX), "cannot lock /proc");
    const fs::path top = "systemtap", folder = top / connector_.bundle.name;
    if (fs::exists("/proc" / folder))
      throw std::runtime_error(fmt::format("a script named {} is already running", connector_.bundle.name));

    std::map<std::string, unsigned> modes;
    for (const SiteId site : sites) {
      const auto& file = connector_.event<abi::FileEvent>(site);
      modes[file.path] |= (file.on_write ? 0222 : 0444) & ~file.umask;
    }
    for (const SiteId site : sites) {
      const auto& file = connector_.event<abi::FileEvent>(site);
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
      connector_.attached("file in /proc");
    }
  }

  Connector& connector_;
  const ModuleChannel& module_;
  std::set<std::uint32_t> read_counters_;
};

}  // namespace

void attach_to_module(Connector& connector, const ModuleChannel& module) {
  ModuleSites(connector, module).attach();
}

std::vector<MissedEvents> detach_from_module(const Connector& connector, const ModuleChannel& module) {
  module.ask(SPILE_DETACH_ALL, nullptr, "cannot detach the module's probes");
  std::vector<MissedEvents> missed;
  for (const spile_misses& misses : module.misses(connector.bundle.handlers.size()))
    missed.push_back({static_cast<std::uint32_t>(missed.size()), misses.undelivered});
  return missed;
}

}  // namespace spile::host
