#include "tools/stap/merge.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <condition_variable>
#include <unordered_map>

#include "platform/base/text.hpp"
#include "platform/base/threads.hpp"
#include "runtime/host/session/fleet.hpp"
#include "runtime/host/session/totals.hpp"

namespace spile::remote {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr Clock::duration patience_at_start = 120s;
constexpr Clock::duration patience_for_last_totals = 20s;
// Removing thousands of probes takes this long, and only then does a host know of every hit that it lost.
constexpr Clock::duration patience_for_exit = 120s;

bool is_central(const abi::Bundle& bundle, const abi::Site& site) {
  return std::ranges::binary_search(bundle.merging.central_handlers, site.handler);
}

// A host sends each amount once and then forgets it, and a frame is added whole or not at all. So nothing can
// be counted twice, however late a host is.
class Hosts final : public host::Fleet {
 public:
  Hosts(std::list<Link>& links, const ir::Program& program)
      : links_(links),
        program_(program),
        watcher_(links),
        running_(links.size()),
        heart_(thread_without_signals([this](const std::stop_token& end) { beat(end); })) {
    for (Link& link : links) states_[&link] = {};
  }

  // Users start their workload when `begin` prints, so every host must be counting by then.
  void await_start() {
    wait_while([this](const Link& link) { return owes_answer(link); }, patience_at_start);
  }

  [[nodiscard]] int descriptor() const override { return watcher_.descriptor(); }

  bool serve(host::Console& console, host::Globals& globals) override {
    receive(0ms);
    deliver(console, globals);
    return running_ > 0;
  }

  void gather(host::Console& console, host::Globals& globals, std::chrono::nanoseconds patience) override {
    // A host that is behind already would only delay every report.
    for (Link& link : links_) {
      State& state = states_.at(&link);
      state.is_behind = owes_answer(link);
      if (state.is_behind) continue;
      ++state.unanswered;
      link.signal(totals_request);
    }
    wait_while([this](const Link& link) { return owes_answer(link) && !states_.at(&link).is_behind; },
               patience);
    deliver(console, globals);
    for (Link& link : links_) {
      if (!owes_answer(link)) continue;
      console.loss({"host", 1, link.url(), "it is slow"},
                   fmt::format("{} is slow; what it has counted will be in a later report", link.url()));
    }
  }

  bool finish(host::Console& console, host::Globals& globals) override {
    // A second request would have a host quit without its totals.
    for (Link& link : links_)
      if (!states_.at(&link).has_finished) link.signal(stop_request);
    wait_while([this](const Link& link) { return !link.status() && !states_.at(&link).has_finished; },
               patience_for_last_totals);
    wait_while([this](const Link& link) { return !link.status() && states_.at(&link).has_finished; },
               patience_for_exit);
    for (Link& link : links_) {
      if (!link.status() && !states_.at(&link).has_finished) lost_.push_back(&link);
      failed_ |= link.status() != 0;
    }
    deliver(console, globals);
    return !failed_;
  }

 private:
  struct State {
    int unanswered = 1;  // The first answer says that its probes are live.
    bool is_behind = false, has_finished = false, has_sent_totals = false;
  };

  void beat(const std::stop_token& end) const {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    while (!std::condition_variable_any().wait_for(lock, end, heartbeat_interval,
                                                   [&] { return end.stop_requested(); })) {
      for (const Link& link : links_) link.signal(heartbeat);
    }
  }

  [[nodiscard]] bool owes_answer(const Link& link) const {
    const State& state = states_.at(&link);
    return !link.status() && !state.has_finished && state.unanswered > 0;
  }

  // Each host is asked about only until it is done, so the work grows with their number and no faster.
  template <typename Test>
  void wait_while(Test is_awaited, Clock::duration patience) {
    const Clock::time_point deadline = Clock::now() + patience;
    for (const Link& link : links_) {
      while (is_awaited(link) && Clock::now() < deadline)
        receive(std::max(0ms, std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now())));
    }
  }

  void receive(std::chrono::milliseconds patience) {
    for (Link* link : watcher_.wait(patience)) {
      State& state = states_.at(link);
      text_ += link->take_output();
      for (auto& [kind, bytes] : link->take_frames()) {
        state.unanswered -= kind == Frame::answer ? 1 : 0;
        state.has_finished |= kind == Frame::last_totals;
        state.has_sent_totals |= kind == Frame::totals;
        if (kind != Frame::answer) totals_.push_back(std::move(bytes));
      }
      if (!link->status()) continue;
      --running_;
      if (!state.has_finished) lost_.push_back(link);
    }
  }

  void deliver(host::Console& console, host::Globals& globals) {
    console.output().buffer() += std::exchange(text_, {});
    for (const std::string& bytes : std::exchange(totals_, {})) host::add_totals(bytes, program_, globals);
    for (const Link* link : std::exchange(lost_, {})) {
      const char* share =
          states_.at(link).has_sent_totals ? "only what it sent for earlier reports" : "nothing from it";
      console.loss({"host", 1, link->url(), "it was lost"},
                   fmt::format("lost {}; the totals hold {}", link->url(), share), true);
      failed_ = true;
    }
  }

  std::list<Link>& links_;
  const ir::Program& program_;
  LinkWatcher watcher_;
  std::unordered_map<const Link*, State> states_;
  std::size_t running_;
  bool failed_ = false;
  // These wait for deliver().
  std::string text_;
  std::vector<std::string> totals_;
  std::vector<const Link*> lost_;
  std::jthread heart_;
};

}  // namespace

// The kernel's code knows the sites by their numbers, so each stays, as a timer that is never due.
abi::Bundle without_reports(abi::Bundle bundle) {
  for (abi::Site& site : bundle.sites) {
    const auto* phase = std::get_if<abi::LifecycleEvent>(&site.event);
    if (is_central(bundle, site) && (phase == nullptr || phase->kind != abi::LifecycleEvent::Kind::begin))
      site.event = abi::TimerEvent{.interval_ns = INT64_MAX};
  }
  return bundle;
}

int report_totals(std::list<Link>& links, abi::Bundle bundle, const driver::Options& options) {
  std::erase_if(bundle.sites, [&](const abi::Site& site) { return !is_central(bundle, site); });
  bundle.bpf = {};
  bundle.module = {};
  Hosts hosts(links, bundle.program);
  hosts.await_start();

  const driver::RunOptions& run = options.run;
  host::SessionOptions session{
      .shows_warnings = options.warnings != source::Diagnostics::Warnings::suppressed,
      .color = options.color,
      .output_path = run.output_path,
      .rotation = run.rotation.empty() ? host::Rotation() : host::parse_rotation(run.rotation),
      .json = run.json,
      .fleet = &hosts};
  for (const std::string& assignment : run.assignments)
    session.assignments.emplace_back(cut(assignment, '='));
  return host::run_session(bundle, session);
}

}  // namespace spile::remote
