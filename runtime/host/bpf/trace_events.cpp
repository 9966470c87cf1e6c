#include "runtime/host/bpf/trace_events.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <csignal>
#include <functional>
#include <set>
#include <sstream>

#include "platform/base/files.hpp"
#include "runtime/host/attach/background.hpp"
#include "runtime/host/attach/running_kernel.hpp"

namespace spile::host {
namespace {

constexpr std::size_t most_removed_in_foreground = 24;

const char* list_of(TraceEvents::Space space) {
  return space == TraceEvents::Space::kernel ? "kprobe_events" : "uprobe_events";
}

Descriptor open_tracefs() {
  Descriptor mounted(open("/sys/kernel/tracing", O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (mounted && faccessat(mounted.get(), "events", R_OK, 0) == 0) return mounted;
  // A mount that is attached nowhere changes nothing for anyone else.
  const Descriptor context(fsopen("tracefs", FSOPEN_CLOEXEC));
  if (!context || fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) != 0) return {};
  return Descriptor(fsmount(context.get(), FSMOUNT_CLOEXEC, 0));
}

// Gives 0 or an errno. Without O_APPEND, opening the list could clear other people's events.
int command(int root, const char* list, const std::string& line) {
  const Descriptor file(openat(root, list, O_WRONLY | O_APPEND | O_CLOEXEC));
  return file && write(file.get(), line.data(), line.size()) >= 0 ? 0 : errno;
}

// Process ids mean something only within their namespace.
std::string group_prefix() {
  struct stat status{};
  stat("/proc/self/ns/pid", &status);
  return fmt::format("spile_{}_", status.st_ino);
}

// Gives whether some events are still in use.
bool remove_groups(int root, const std::function<bool(const std::string&)>& is_chosen) {
  bool busy = false;
  for (const auto space : {TraceEvents::Space::kernel, TraceEvents::Space::user}) {
    std::istringstream lines(read_file_or_empty(list_of(space), root));
    std::set<std::string> events;
    for (std::string line; std::getline(lines, line);) {
      const std::size_t start = line.find(':') + 1;
      events.insert(line.substr(start, line.find(' ') - start));
    }
    for (const std::string& event : events)
      if (is_chosen(event.substr(0, event.find('/'))))
        busy |= command(root, list_of(space), "-:" + event) == EBUSY;
  }
  return busy;
}

void clean_up(int root, const std::string& group) {
  constexpr int most_attempts = 6000;
  constexpr useconds_t pause = 100'000;
  const auto is_ours = [&](const std::string& other) { return other == group; };
  for (int attempt = 0; attempt < most_attempts && remove_groups(root, is_ours); ++attempt) usleep(pause);
}

}  // namespace

bool TraceEvents::available() {
  if (!root_) root_ = open_tracefs();
  return static_cast<bool>(root_);
}

std::string TraceEvents::new_event() {
  if (!available()) throw_errno("cannot use tracefs");
  if (!keeps_cleaner_waiting_) {
    group_ = group_prefix() + std::to_string(getpid());
    keeps_cleaner_waiting_ = run_when_closed({root_.get()}, [this] { clean_up(root_.get(), group_); });
  }
  // kprobe_profile shows no groups, so the name alone must be unique.
  return fmt::format("{}_{}", group_, events_++);
}

void TraceEvents::add(Space space, const std::string& event, const std::string& kind,
                      const std::string& place) {
  std::string line = fmt::format("{}:{}/{} {}", kind, group_, event, place);
  // The kernel takes all kprobes given by address for the same one, unless their arguments differ. A uprobe
  // needs none, and would fetch it at each hit.
  if (space == Space::kernel) line += fmt::format(" site=\\{}", sites_);
  ++sites_;
  if (const int error = command(root_.get(), list_of(space), line))
    throw_errno("the kernel refused it", error);
}

std::uint64_t TraceEvents::id(const std::string& event, const std::string& group) {
  const std::string text =
      read_file_or_empty(fmt::format("events/{}/{}/id", group.empty() ? group_ : group, event), root_.get());
  if (text.empty()) throw_errno("cannot find its event in tracefs", ENOENT);
  return std::stoull(text);
}

std::map<std::string, std::vector<std::uint64_t>> TraceEvents::missed() {
  std::map<std::string, std::vector<std::uint64_t>> counts;
  if (sites_ == 0) return counts;
  std::istringstream rows(read_file_or_empty("kprobe_profile", root_.get()));
  std::string event;
  for (std::uint64_t hits = 0, misses = 0; rows >> event >> hits >> misses;) counts[event].push_back(misses);
  return counts;
}

std::unordered_set<std::uint64_t> TraceEvents::traceable_addresses() {
  std::unordered_set<std::uint64_t> addresses;
  if (!available()) return addresses;
  std::istringstream lines(read_file_or_empty("available_filter_functions_addrs", root_.get()));
  for (std::string line; std::getline(lines, line);)
    addresses.insert(std::strtoull(line.c_str(), nullptr, 16));
  return addresses;
}

void TraceEvents::remove_leftovers() {
  if (!available()) return;
  const std::string prefix = group_prefix();
  remove_groups(root_.get(), [&](const std::string& other) {
    if (!other.starts_with(prefix)) return false;
    const auto pid = static_cast<pid_t>(std::strtol(other.c_str() + prefix.size(), nullptr, 10));
    return pid > 0 && kill(pid, 0) != 0 && errno == ESRCH;
  });
}

void TraceEvents::remove() {
  if (!keeps_cleaner_waiting_) return;
  if (sites_ <= most_removed_in_foreground || !may_leave_work_behind())
    remove_groups(root_.get(), [this](const std::string& other) { return other == group_; });
  keeps_cleaner_waiting_.reset();
}

}  // namespace spile::host
