// Attaches what the perf subsystem samples: timers that run in the kernel, counters and data breakpoints.
#include <bpf/bpf.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <random>

#include "platform/bundle/arena.h"
#include "runtime/host/attach/running_processes.hpp"
#include "runtime/host/bpf/assembler.hpp"
#include "runtime/host/bpf/connector.hpp"

namespace spile::host {
namespace {

int load(Connector& connector, SiteId site) {
  return connector.program(site, sample_hook, Connector::Naming::cookie);
}

// With `pid` 0, on every CPU.
void attach_sampled(Connector& connector, SiteId site, perf_event_attr attributes, int pid,
                    const char* mechanism) {
  attributes.disabled = 1;
  const int program = load(connector, site);
  if (pid == 0) {
    return connector.attempt_on_each_cpu(site, mechanism, [=, &connector](int cpu) {
      connector.link_perf_event(open_perf_event(attributes, -1, cpu), program, site);
    });
  }
  connector.attempt(site, mechanism, [&] {
    for (const Descriptor& event : open_in_process_tree(attributes, pid))
      connector.link_perf_event(event, program, site);
  });
}

// A perf event has no jitter of its own, so its period is drawn afresh after each interval, or as often as
// chores run. That restarts the interval, so it must not be done sooner.
void vary_period(Connector& connector, Descriptor event, const abi::TimerEvent& timer) {
  struct State {
    Descriptor event;
    std::int64_t period;
    std::uint64_t started = 0;
    std::minstd_rand random{std::random_device()()};
  };
  connector.chores.emplace_back(
      [timer, state = std::make_shared<State>(std::move(event), timer.interval_ns)] {
        std::uint64_t now = 0;
        if (read(state->event.get(), &now, sizeof now) < 0 ||
            now - state->started <= std::uint64_t(state->period))
          return;
        const std::int64_t late = static_cast<std::int64_t>(now - state->started) % state->period;
        const std::int64_t jitter =
            std::uniform_int_distribution(-timer.jitter_ns, timer.jitter_ns)(state->random);
        const std::int64_t drawn = timer.interval_ns + jitter;
        state->period = std::max<std::int64_t>(1, late < drawn / 8 ? drawn - late : drawn);
        state->started = now;
        ioctl(state->event.get(), PERF_EVENT_IOC_PERIOD, &state->period);
      });
}

void attach_timer(Connector& connector, SiteId site) {
  const auto& timer = connector.event<abi::TimerEvent>(site);
  perf_event_attr attributes{};
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_CPU_CLOCK;
  attributes.sample_period = timer.interval_ns;
  attributes.disabled = 1;
  const int program = load(connector, site);
  connector.attempt(site, "perf timer", [&] {
    Descriptor event = open_perf_event(attributes, -1, online_cpus().front());
    connector.link_perf_event(event, program, site);
    if (timer.jitter_ns > 0) vary_period(connector, std::move(event), timer);
  });
}

perf_event_attr counting(const abi::PerfEvent& counter) {
  perf_event_attr attributes{};
  attributes.type = counter.type;
  attributes.config = counter.config;
  return attributes;
}

// The events behind one counter for @perf. BPF cannot read an inherited event, so each thread has its own.
class ReadableCounter {
 public:
  ReadableCounter(Connector& connector, const abi::PerfEvent& counter)
      : connector_(connector), counter_(counter) {}

  void count_on(int cpu) const { store(cpu, open_perf_event(counting(counter_), -1, cpu)); }

  void count_in_new_threads() {
    const std::vector<int> threads = threads_in_tree(connector_.target);
    for (const int thread : threads) {
      if (std::find(owners_.begin(), owners_.end(), thread) != owners_.end()) continue;
      auto slot = std::find_if(owners_.begin(), owners_.end(), [&](int owner) {
        return std::find(threads.begin(), threads.end(), owner) == threads.end();
      });
      if (slot == owners_.end()) slot = owners_.insert(slot, 0);
      store(slot - owners_.begin(), open_perf_event(counting(counter_), thread, -1));
      *slot = thread;
    }
  }

 private:
  void store(std::uint32_t slot, const Descriptor& event) const {
    if (slot >= SPILE_EVENTS_PER_COUNTER) throw_errno("too many threads or CPUs to count", E2BIG);
    const std::uint32_t index = counter_.counter_number * SPILE_EVENTS_PER_COUNTER + slot;
    const int fd = event.get();
    check(bpf_map_update_elem(connector_.counters.get(), &index, &fd, BPF_ANY), "cannot share it with BPF");
  }

  Connector& connector_;
  const abi::PerfEvent& counter_;
  std::vector<int> owners_;  // by slot
};

void open_readable_counter(Connector& connector, SiteId site) {
  const auto& event = connector.event<abi::PerfEvent>(site);
  ReadableCounter counter(connector, event);
  if (!event.follows_target || connector.target == 0)
    return connector.attempt_on_each_cpu(site, "perf counter", [counter](int cpu) { counter.count_on(cpu); });
  connector.attempt(site, "perf counter", [&] { counter.count_in_new_threads(); });
  connector.chores.emplace_back([counter]() mutable {
    try {
      counter.count_in_new_threads();
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): @perf fails in such a thread
    }
  });
}

void attach_counter(Connector& connector, SiteId site) {
  const auto& counter = connector.event<abi::PerfEvent>(site);
  if (!counter.counter.empty()) return;
  perf_event_attr attributes = counting(counter);
  attributes.freq = counter.period_is_frequency ? 1 : 0;
  attributes.sample_period = counter.period;
  attach_sampled(connector, site, attributes, counter.follows_target ? connector.target : 0, "perf event");
}

void attach_watch(Connector& connector, SiteId site) {
  const auto& watch = connector.event<abi::WatchEvent>(site);
  const int pid = !watch.in_user_space ? 0 : watch.pid != 0 ? static_cast<int>(watch.pid) : connector.target;
  if (watch.in_user_space && pid == 0)
    return connector.failed(site, "process.data needs a process: use -c or -x");
  perf_event_attr attributes{};
  attributes.type = PERF_TYPE_BREAKPOINT;
  attributes.bp_type = watch.on_read ? HW_BREAKPOINT_RW : HW_BREAKPOINT_W;
  attributes.bp_addr = watch.in_user_space ? watch.address.offset : relocate(watch.address);
  attributes.bp_len = watch.length;
  attributes.sample_period = 1;
  attach_sampled(connector, site, attributes, pid, "hardware breakpoint");
}

}  // namespace

void open_readable_counters(Connector& connector) {
  std::map<std::uint32_t, SiteId> by_number;
  for (const SiteId site : connector.sites<abi::PerfEvent>()) {
    const auto& event = connector.event<abi::PerfEvent>(site);
    if (!event.counter.empty()) by_number.emplace(event.counter_number, site);
  }
  if (by_number.empty()) return;
  const std::uint32_t size = (by_number.rbegin()->first + 1) * SPILE_EVENTS_PER_COUNTER;
  connector.counters = make_map(BPF_MAP_TYPE_PERF_EVENT_ARRAY, sizeof(int), sizeof(int), size);
  for (const auto& [number, site] : by_number) open_readable_counter(connector, site);
}

void attach_sites(Connector& connector, const Sites<abi::TimerEvent>& sites) {
  for (const SiteId site : sites) attach_timer(connector, site);
}

void attach_sites(Connector& connector, const Sites<abi::PerfEvent>& sites) {
  for (const SiteId site : sites) attach_counter(connector, site);
}

void attach_sites(Connector& connector, const Sites<abi::WatchEvent>& sites) {
  for (const SiteId site : sites) attach_watch(connector, site);
}

}  // namespace spile::host
