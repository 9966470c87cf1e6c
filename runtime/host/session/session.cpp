#include "runtime/host/session/session.hpp"

#include <fmt/core.h>
#include <sys/wait.h>

#include <sys/eventfd.h>
#include <algorithm>
#include <cstring>

#include "platform/bundle/storage.hpp"
#include "runtime/host/attach/attachments.hpp"
#include "runtime/host/attach/running_kernel.hpp"
#include "runtime/host/attach/script_files.hpp"
#include "runtime/host/bpf/bpf_back_end.hpp"
#include "runtime/host/kernel/arena.hpp"
#include "runtime/host/module/module_back_end.hpp"
#include "runtime/host/pid_namespace/global_pid.hpp"
#include "runtime/host/session/fleet.hpp"
#include "runtime/host/session/signals.hpp"
#include "runtime/host/session/tally.hpp"
#include "runtime/host/session/this_machine.hpp"
#include "runtime/host/session/timers.hpp"
#include "runtime/host/session/totals.hpp"
#include "runtime/host/session/triggers.hpp"

namespace spile::host {
namespace {

using namespace std::chrono_literals;
using Phase = abi::LifecycleEvent::Kind;

constexpr Clock::duration tending_interval = 100ms;
// While records flow, staprun naps instead of waiting on the ring, so one wake-up serves many of them.
constexpr Clock::duration nap = 5ms;
constexpr Clock::duration patience_for_hosts = 2s;
constexpr std::size_t flood = 2000;  // so many records at once leave no time for a nap
// While the reader is this far behind, records stay in the ring buffer, where the kernel counts those that do
// not fit.
constexpr std::size_t backlog_for_events = 1 << 20;
// A timer's or a file's report is kept until the reader is this far behind.
constexpr std::size_t backlog_for_reports = 64 << 20;

// Gives null for a bundle without kernel code.
std::unique_ptr<BackEnd> choose_back_end(const abi::Bundle& bundle) {
  if (!bundle.has_kernel_code()) return nullptr;
  check_running_kernel(bundle);
  return bundle.module.code.empty() ? make_bpf_back_end(bundle) : make_module_back_end(bundle);
}

std::vector<std::uint32_t> sites_in_order(const abi::Bundle& bundle, Phase phase) {
  std::set<std::pair<std::int64_t, std::uint32_t>> ordered;
  for (std::uint32_t site = 0; site < bundle.sites.size(); site++) {
    const auto* event = std::get_if<abi::LifecycleEvent>(&bundle.sites[site].event);
    if (event != nullptr && event->kind == phase) ordered.emplace(event->sequence, site);
  }
  std::vector<std::uint32_t> sites;
  sites.reserve(ordered.size());
  for (const auto& [sequence, site] : ordered) sites.push_back(site);
  return sites;
}

// A kernel handler that inserts into this array, and where.
std::pair<std::uint32_t, ir::PositionId> first_insertion(const abi::Bundle& bundle, ir::GlobalId global) {
  std::pair<std::uint32_t, ir::PositionId> found{0, ir::none};
  for (std::uint32_t handler = 0; handler < bundle.handlers.size(); ++handler) {
    if (bundle.handlers[handler].placement == abi::Placement::host) continue;
    found.first = handler;
    for (const ir::Block& block : bundle.program.functions[bundle.handlers[handler].body].blocks)
      for (const ir::Instruction& each : block.code)
        if (each.op == ir::Op::insert && each.subject == global) return {handler, each.position};
  }
  return found;
}

class Session {
 public:
  Session(const abi::Bundle& bundle, const SessionOptions& options)
      : bundle_(bundle),
        limits_(bundle.program.limits),
        options_(options),
        back_end_(choose_back_end(bundle)),
        console_(bundle, options),
        globals_(bundle.program),
        tally_(bundle.handlers.size()) {}

  int run() {
    try {
      set_up_or_name_the_lack();
      if (options_.monitor_interval) console_.start_monitor();
      begin();
      if (!must_end()) observe();
      console_.end_monitor();
      if (options_.sends_totals() && !has_sent_last_totals_) send_last_totals();
      if (options_.fleet != nullptr) hosts_failed_ = !options_.fleet->finish(console_, globals_);
      if (options_.fleet != nullptr) report_overflows();
      run_phase(Phase::end, [this] { return !has_failed(); });
      run_phase(Phase::error, [this] { return has_failed(); });
      return conclude();
    } catch (...) {
      console_.end_monitor();
      console_.flush();
      throw;
    }
  }

 private:
  // What an old kernel says, such as "Argument list too long", does not help.
  void set_up_or_name_the_lack() {
    try {
      set_up();
    } catch (const std::runtime_error&) {
      const std::string lack = back_end_ ? back_end_->missing_features() : "";
      if (lack.empty()) throw;
      throw std::runtime_error(lack);
    }
  }

  void set_up() {
    for (const auto& [name, value] : options_.assignments)
      if (!globals_.assign(name, value))
        console_.warning(fmt::format("ignoring {}={}: the script uses no such scalar global", name, value));

    // Forked first, so that it inherits neither the signal handlers nor anything of BPF.
    if (options_.command) command_.emplace(*options_.command, options_.owns_standard_output());
    catch_signals();
    const int local_target = command_ ? command_->pid() : options_.target_pid;

    if (back_end_)
      kernel_ = std::make_unique<KernelSide>(
          bundle_, *back_end_, KernelSettings{options_.ring_bytes, timezone_offset(), relocate});
    const std::int64_t target =
        kernel_ && local_target != 0 ? global_pid(*kernel_, local_target) : local_target;
    stacks_.emplace(bundle_, kernel_.get(), console_, globals_);
    stacks_->prepare(local_target, target, command_ ? command_->program() : "");
    machine_.emplace(kernel_.get(), *stacks_, target);
    if (kernel_) {
      kernel_->set_target(target);
      if (options_.namespaces_pid != 0)
        globals_.assign("__namespaces_pid", std::to_string(global_pid(*kernel_, options_.namespaces_pid)));
      attachments_ = back_end_->attach(local_target, options_.cgroup);
      show_attachment_warnings();
      if (options_.verbose)
        for (const std::string& note : attachments_->notes()) console_.note(note);
    }
    files_.emplace(bundle_);
    for (ir::GlobalId global = 0; global < bundle_.program.globals.size(); global++)
      if (abi::is_file_value(bundle_.program.globals[global])) file_value_ = &globals_.scalar(global);
  }

  void show_attachment_warnings() {
    for (const std::string& warning : attachments_->warnings()) console_.warning(warning);
  }

  // With --merge, a total starts with what the reporting machine's `begin` has put there. What `begin` only
  // adds is counted on each host instead.
  void begin() {
    const abi::MergePlan& plan = bundle_.merging;
    const bool is_merged = options_.sends_totals() || options_.fleet != nullptr;
    std::map<ir::GlobalId, std::vector<Element>> first_values;
    if (is_merged)
      for (const ir::GlobalId global : plan.added_at_begin) first_values[global] = globals_.take(global);
    run_phase(Phase::begin, [this] { return !must_end(); });
    if (!is_merged) return;
    move_shared_globals(false);
    for (const ir::GlobalId global : plan.totals) {
      if (first_values.contains(global) == options_.sends_totals()) continue;
      globals_.clear(global);
      if (options_.sends_totals()) continue;
      for (Element& element : first_values[global]) globals_.merge(global, std::move(element));
    }
  }

  void answer_requests_for_totals() {
    eventfd_t requests = 0;
    if (!options_.sends_totals() || eventfd_read(options_.totals_requests, &requests) != 0) return;
    // A total that only `end` reads stays in the kernel until then.
    std::uint64_t banks = 0;
    for (const std::uint32_t handler : bundle_.merging.central_handlers)
      banks |= bundle_.handlers[handler].banks;
    if (banks != 0) kernel_->collect(banks, stacks_->globals());
    report_overflows();
    console_.output().send_frame(remote::Frame::totals, take_totals(bundle_, globals_));
    for (; requests > 0; --requests) console_.output().send_frame(remote::Frame::answer, "");
  }

  void send_last_totals() {
    move_shared_globals(false);
    console_.output().send_frame(remote::Frame::last_totals, take_totals(bundle_, globals_));
    has_sent_last_totals_ = true;
  }

  template <typename Condition>
  void run_phase(Phase phase, Condition goes_on) {
    for (const std::uint32_t site : sites_in_order(bundle_, phase)) {
      const bool triggered = handler_of(site).placement != abi::Placement::host;
      move_shared_globals(triggered);
      if (!goes_on()) return;
      run_handler(site);
      if (triggered) read_kernel_counts();
    }
  }

  void move_shared_globals(bool into_kernel) {
    if (!kernel_ || into_kernel == uploaded_) return;
    uploaded_ = into_kernel;
    if (into_kernel) return kernel_->upload(stacks_->globals());
    kernel_->download(stacks_->globals());
    report_overflows();
  }

  // A kernel handler sees only its own bank, so an array that staprun keeps can overflow as a bank is merged
  // in.
  void report_overflows() {
    for (const ir::GlobalId global : globals_.take_overflowed()) {
      const auto [handler, position] = first_insertion(bundle_, global);
      const std::uint32_t size = bundle_.program.globals[global].capacity;
      const ir::Fault kind = size != 0 ? ir::Fault::sized_array_overflow : ir::Fault::array_overflow;
      console_.fault(handler, kind, position, ir::fault_message(kind, size));
      ++tally_[handler].interpreted_faults;
    }
  }

  // The time between the begin probes and the end probes.
  void observe() {
    move_shared_globals(true);
    console_.flush();
    console_.output().stop_waiting_for_reader();
    if (kernel_) kernel_->enable();
    if (command_) command_->release();
    if (options_.on_live) options_.on_live();
    if (options_.sends_totals()) console_.output().send_frame(remote::Frame::answer, "");
    serve_events();
    files_.reset();
    if (kernel_) stop_kernel_handlers();
    console_.output().wait_for_reader();
  }

  void stop_kernel_handlers() {
    kernel_->disable();
    drain(SIZE_MAX);
    if (options_.sends_totals()) send_last_totals();
    console_.flush();  // detaching may take long
    read_kernel_counts();
    for (const MissedEvents& missed : attachments_->detach())
      if (missed.count != 0) tally_.at(missed.handlers.front()).missed.push_back(missed);
  }

  void serve_events() {
    const Clock::time_point start = Clock::now();
    const Clock::time_point stop =
        options_.time_limit ? start + *options_.time_limit : Clock::time_point::max();
    Clock::time_point next_tending = start + tending_interval;
    Timers timers(bundle_, start);

    for (;;) {
      const std::size_t records = drain(backlog_for_events);
      if (must_end() || (command_ && command_->status())) return;
      if (options_.fleet != nullptr && !is_behind_by(backlog_for_events) &&
          !options_.fleet->serve(console_, globals_))
        return;
      answer_requests_for_totals();
      if (console_.monitor() != nullptr && !console_.monitor()->tend()) return;
      const Clock::time_point now = Clock::now();
      serve_files();
      if (attachments_) attachments_->changes.deliver();
      if (now >= next_tending) {
        tend();
        next_tending = now + tending_interval;
      }
      if (must_end()) return;

      if (const auto tick = timers.take(std::min(now, stop))) {
        tally_[bundle_.sites[tick->site].handler].dropped_ticks += tick->dropped;
        run_handler(tick->site);
      } else if (now >= stop) {
        return;
      } else {
        console_.flush();
        if (records < flood)
          wait(std::min({timers.next_due(), stop, next_tending}),
               records != 0 || is_behind_by(backlog_for_events));
      }
    }
  }

  void serve_files() {
    files_->serve([this](std::uint32_t site, const std::string& value) {
      const std::string last = must_end() ? std::string() : run_handler(site, value);
      return console_.take_file_text() + last;
    });
  }

  void wait(Clock::time_point until, bool ring_is_busy) {
    std::vector<int> descriptors = files_->poll_fds();
    if (kernel_ && !ring_is_busy) descriptors.push_back(kernel_->poll_fd());
    if (attachments_) descriptors.push_back(attachments_->changes.descriptor());
    if (console_.monitor() != nullptr) descriptors.push_back(console_.monitor()->descriptor());
    if (options_.sends_totals()) descriptors.push_back(options_.totals_requests);
    if (options_.fleet != nullptr && !ring_is_busy) descriptors.push_back(options_.fleet->descriptor());
    const Clock::duration time = until - Clock::now();
    sleep_at_most(ring_is_busy ? std::min(time, nap) : time, descriptors);
  }

  void tend() {
    console_.flush();
    if (attachments_) {
      attachments_->tend();
      show_attachment_warnings();
    }
    if (limits_.max_skipped == INT64_MAX || limits_.suppress_handler_errors) return;
    read_kernel_counts();
    skipped_too_many_ = static_cast<std::int64_t>(total_skipped(tally_)) > limits_.max_skipped;
    if (skipped_too_many_) console_.error("Skipped too many probes, check MAXSKIPPED");
  }

  [[nodiscard]] bool is_behind_by(std::size_t bytes) const { return console_.output().backlog() >= bytes; }

  std::size_t drain(std::size_t most_backlog) {
    stacks_->tend();
    if (!kernel_) return 0;
    if (!is_behind_by(most_backlog)) return kernel_->drain(stacks_->sink());
    kernel_->tend();
    return 0;
  }

  [[nodiscard]] const abi::Handler& handler_of(std::uint32_t site) const {
    return bundle_.handlers[bundle_.sites[site].handler];
  }

  // `value` and the result are the $value of a file's handler.
  std::string run_handler(std::uint32_t site, const std::string& value = {}) {
    if (handler_of(site).placement != abi::Placement::host) {
      if (!triggers_) triggers_.emplace(*kernel_, [this] { drain(backlog_for_reports); });
      return triggers_->run(site, value);
    }
    globals_.reset_per_hit();
    if (file_value_ != nullptr)
      *file_value_ = value.substr(0, std::min<std::size_t>(value.find('\0'), limits_.max_string_length - 1));
    interpret_handler(site);
    return file_value_ != nullptr ? std::get<std::string>(*file_value_) : std::string();
  }

  void interpret_handler(std::uint32_t site) {
    if (uploaded_ && handler_of(site).banks != 0)
      kernel_->collect(handler_of(site).banks, stacks_->globals());
    const auto* phase = std::get_if<abi::LifecycleEvent>(&bundle_.sites[site].event);
    if (options_.fleet != nullptr && phase == nullptr)
      options_.fleet->gather(console_, globals_, patience_for_hosts);
    report_overflows();
    drain(backlog_for_reports / 2);  // what was printed before this handler must appear before it
    HandlerTally& tally = tally_[bundle_.sites[site].handler];
    const std::uint64_t faults_before = console_.fault_count();
    const auto run = [&] {
      exit_called_ |= interpret(bundle_, bundle_.sites[site], globals_, *machine_, console_) == Wish::exit;
    };
    const bool is_repeated =
        phase != nullptr && phase->kind == Phase::begin &&
        std::ranges::count(bundle_.merging.central_handlers, bundle_.sites[site].handler) != 0;
    if (is_repeated && options_.sends_totals()) {
      console_.run_without_output(run);
    } else if (is_repeated && options_.fleet != nullptr) {
      console_.run_for_output_alone(run);
    } else if (is_behind_by(backlog_for_reports)) {
      tally.dropped_outputs += console_.run_without_output(run) ? 1 : 0;
    } else {
      run();
    }
    tally.interpreted_runs++;
    tally.interpreted_faults += console_.fault_count() - faults_before;
  }

  void read_kernel_counts() {
    if (!kernel_) return;
    const std::vector<HandlerCounts> counts = kernel_->counts();
    for (std::size_t handler = 0; handler < tally_.size(); handler++)
      tally_[handler].kernel = counts.at(handler);
    counted_faults_ = total_faults(tally_);
  }

  // The console hears of a fault first, but the kernel also counts those whose message was lost.
  [[nodiscard]] std::int64_t error_count() const {
    return limits_.suppress_handler_errors ? 0 : std::max(console_.fault_count(), counted_faults_);
  }

  // In this state, error probes run instead of end probes.
  [[nodiscard]] bool has_failed() const {
    return error_count() > limits_.max_errors || skipped_too_many_ || console_.saw_overload();
  }

  [[nodiscard]] bool must_end() const {
    return exit_called_ || has_failed() || interrupted() || console_.output().failure() != 0 ||
           (kernel_ && kernel_->exit_requested());
  }

  // Each of these two reports a failure, and says whether there was one.
  bool report_output() {
    const int failure = console_.output().failure();
    if (failure == 0 || failure == EPIPE) return false;  // a reader such as head(1) has seen enough
    console_.error(fmt::format("cannot write to {}: {}", console_.output().name(), std::strerror(failure)));
    return true;
  }

  bool report_command() {
    const int status = command_ ? command_->status().value_or(0) : 0;
    if (WIFSIGNALED(status))
      console_.warning(fmt::format("Child process exited with signal {} ({})", WTERMSIG(status),
                                   strsignal(WTERMSIG(status))));
    else if (status != 0)
      console_.warning(fmt::format("Child process exited with status {}", WEXITSTATUS(status)));
    return status != 0;
  }

  void report_full_keys() {
    const std::uint32_t counters = bundle_.bpf.arena.full_keys;
    for (ir::GlobalId id = 0; id < bundle_.program.globals.size(); id++) {
      std::uint64_t count = globals_.full_keys[id];
      if (kernel_ && counters != 0) count += kernel_->arena().at<spile_word>(counters + id * abi::word_size);
      if (count == 0) continue;
      console_.warning(fmt::format(
          "array '{}' was given a key of {} bytes, the most that a string holds, {} time{}; strings that "
          "were "
          "cut may have become one key, so raise -DMAXSTRINGLEN",
          bundle_.program.globals[id].name, limits_.max_string_length - 1, count, count == 1 ? "" : "s"));
    }
  }

  int conclude() {
    console_.finish();
    const bool output_failed = report_output();
    const bool command_failed = report_command();
    report_losses(tally_, console_);
    report_full_keys();
    for (const std::string& warning : stacks_->warnings()) console_.warning(warning);
    for (const std::string& note : options_.verbose ? stacks_->notes() : std::vector<std::string>())
      console_.note(note);
    if (options_.verbose) report_runs(bundle_, back_end_ ? back_end_->name() : "", tally_, console_);
    // As in SystemTap, the command runs even if a begin probe ended the script, and may outlive it.
    if (command_ && !interrupted()) command_->release();
    console_.flush();
    return output_failed || command_failed || hosts_failed_ || has_failed() || error_count() != 0 ? 1 : 0;
  }

  const abi::Bundle& bundle_;
  const ir::Limits& limits_;
  const SessionOptions& options_;
  std::unique_ptr<BackEnd> back_end_;  // chosen before the console empties the file of -o
  Console console_;
  Globals globals_;
  Tally tally_;
  std::optional<TargetCommand> command_;
  std::unique_ptr<KernelSide> kernel_;
  std::optional<Stacks> stacks_;
  std::optional<ThisMachine> machine_;
  std::unique_ptr<Attachments> attachments_;
  std::optional<ScriptFiles> files_;
  std::optional<Triggers> triggers_;
  Cell* file_value_ = nullptr;

  bool uploaded_ = false;
  bool exit_called_ = false;
  bool skipped_too_many_ = false;
  bool has_sent_last_totals_ = false, hosts_failed_ = false;
  std::uint64_t counted_faults_ = 0;
};

}  // namespace

int run_session(const abi::Bundle& bundle, const SessionOptions& options) {
  return Session(bundle, options).run();
}

}  // namespace spile::host
