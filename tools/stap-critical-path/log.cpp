#include "tools/stap-critical-path/log.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <stdexcept>
#include <tuple>
#include <unordered_map>

namespace spile::critical_path {
namespace {

constexpr std::string_view signature = "spile-waits ";
constexpr std::int64_t newest_version = 1;
constexpr std::int64_t largest_number = std::int64_t{1} << 56;  // keeps sums far from overflow

using Fields = std::vector<std::string_view>;

// An empty field counts, as it keeps the others in their places.
Fields fields_of(std::string_view text, std::string_view separators) {
  Fields pieces;
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t end = std::min(text.find_first_of(separators, at), text.size());
    pieces.push_back(text.substr(at, end - at));
    at = end + 1;
  }
  return pieces;
}

std::optional<std::int64_t> to_number(std::string_view field) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(field.data(), field.data() + field.size(), number);
  if (error != std::errc() || end != field.data() + field.size()) return {};
  if (number < 0 || number > largest_number) return {};
  return number;
}

// Spaces come back, and all other escapes stay, so that no name can steer a terminal.
std::string to_text(std::string_view field) {
  std::string text;
  for (std::size_t at = 0; at < field.size() && field != "-"; ++at) {
    const auto byte = static_cast<unsigned char>(field[at]);
    if (field.substr(at).starts_with("\\040")) {
      text += ' ';
      at += 3;
    } else if (field.substr(at).starts_with("\\\\")) {
      text += field.substr(at++, 2);
    } else {
      text += byte >= ' ' && byte <= '~' ? std::string(1, field[at]) : fmt::format("\\{:03o}", byte);
    }
  }
  return text;
}

struct Record {
  Microseconds time = 0;
  std::size_t line = 0;
  std::int64_t id = 0;
  std::string_view name;
  Microseconds queued = 0;
  std::string_view event;
  Fields details;
};

// Events and trailing fields that this version does not know are accepted, and mean nothing.
std::optional<Record> to_record(std::string_view text, std::size_t line) {
  static const std::map<std::string_view, std::string_view> shapes = {
      {"sleep", "nttt"}, {"wake", "nnt"}, {"fork", "nt"},
      {"exec", "tt"},    {"run", "n"},    {"slow", "nt"}};  // numbers and text
  constexpr std::size_t common = 5;
  const Fields fields = fields_of(text, " \r");
  if (fields.size() < common) return {};
  const auto time = to_number(fields[0]), id = to_number(fields[1]), queued = to_number(fields[3]);
  if (!time || !id || !queued) return {};
  Record record{*time, line, *id, fields[2], *queued, fields[4], {fields.begin() + common, fields.end()}};
  const auto shape = shapes.find(record.event);
  if (shape == shapes.end()) return record;
  if (record.details.size() < shape->second.size()) return {};
  for (std::size_t i = 0; i < shape->second.size(); ++i) {
    if (shape->second[i] == 'n' && !to_number(record.details[i])) return {};
  }
  return record;
}

std::int64_t target_in(std::string_view header) {
  const Fields fields = fields_of(header, " \r");
  const auto version = fields.size() > 1 ? to_number(fields[1]) : std::nullopt;
  if (version > newest_version) {
    throw std::runtime_error(fmt::format("the log has format version {}, and this program reads up to {}",
                                         *version, newest_version));
  }
  const auto target = version && fields.size() > 3 ? to_number(fields[3]) : std::nullopt;
  if (!target) throw std::runtime_error("the log's first line is damaged");
  return *target;
}

// Replays the records in order of time.
class Historian {
 public:
  explicit Historian(Log& log) : log_(log) {}

  void add(const Record& record) {
    if (record.event == "wake") return wake(record);
    if (record.event == "run") return run(record);
    State& state = state_of(record.id);
    if (record.event == "exec") {
      state.program_name = record.name;
      state.program = to_text(record.details[0]);
      const std::string group = to_text(record.details[1]);
      state.group = group.empty() || group == "/" ? "" : " in " + group;
    }
    sight(state, record);
    if (record.event == "sleep") sleep(state, record);
    if (record.event == "fork") fork(state, record);
    if (record.event == "exit") state.thread->exited = record.time;
    if (record.event == "slow")
      log_.slow_requests.push_back({state.thread, *to_number(record.details[0]), record.time,
                                    to_text(record.details[1]), record.line});
  }

 private:
  struct State {
    Thread* thread = nullptr;
    std::optional<Wait> asleep;
    std::optional<std::int64_t> turn;  // of that sleep; empty if it began before the log
    bool for_io = false;
    std::optional<Microseconds> ready_since;
    std::string program_name, program, group;
  };

  State& begin_thread(std::int64_t id, Microseconds born) {
    return states_[id] = {.thread = &log_.threads.emplace_back(Thread{.id = id, .born = born})};
  }

  State& state_of(std::int64_t id) {
    if (const auto found = states_.find(id); found != states_.end()) return found->second;
    State& state = begin_thread(id, log_.start);
    state.asleep = Wait{.from = log_.start};
    return state;
  }

  // A thread that acts is awake, even if its wake-up is missing or came first.
  static void sight(State& state, const Record& record) {
    Thread& thread = *state.thread;
    const std::string name = to_text(record.name);
    const bool has_command = record.name == state.program_name && state.program != name;
    std::string label = fmt::format("{}({})", name, record.id);
    if (has_command) label += " [" + state.program + "]";
    thread.sightings.push_back({record.time, record.queued, label + state.group});
    if (thread.names.empty() || thread.names.back() != name) thread.names.push_back(name);
    state.asleep.reset();
  }

  static void sleep(State& state, const Record& record) {
    std::string operation = to_text(record.details[2]);
    if (const std::string file = to_text(record.details[3]); !file.empty()) operation += " " + file;
    state.asleep = Wait{.from = record.time, .operation = operation};
    state.turn = to_number(record.details[0]);
    state.for_io = record.details[1] == "io";
  }

  void fork(const State& parent, const Record& record) {
    Thread* creator = parent.thread;
    std::string group = parent.group;
    State& child = begin_thread(*to_number(record.details[0]), record.time);
    child.thread->creator = creator;
    creator->children.push_back(child.thread);
    child.thread->in_kernel = record.details[1] == "kernel";
    child.group = std::move(group);
    child.ready_since = record.time;
  }

  void run(const Record& record) {
    const std::int64_t cpu = *to_number(record.details[0]);
    std::vector<Turn>& turns = log_.turns[cpu];
    if (!turns.empty() && turns.back().id != 0) state_of(turns.back().id).ready_since = record.time;
    turns.push_back({record.time, record.id,
                     record.id == 0 ? "nobody" : fmt::format("{}({})", to_text(record.name), record.id)});
    if (record.id == 0) return;
    const State& state = state_of(record.id);
    if (state.ready_since) state.thread->delays.push_back({*state.ready_since, record.time, cpu});
  }

  void wake(const Record& record) {
    const std::string_view source = record.details[2];
    const Thread* waker = nullptr;
    if (source == "task" && record.id != 0) {
      State& state = state_of(record.id);
      sight(state, record);
      waker = state.thread;
    }
    State& sleeper = state_of(*to_number(record.details[0]));
    if (!sleeper.asleep || (sleeper.turn && sleeper.turn != to_number(record.details[1]))) return;
    Wait& wait = sleeper.thread->waits.emplace_back(std::move(*sleeper.asleep));
    sleeper.asleep.reset();
    wait.to = record.time;
    sleeper.ready_since = record.time;
    wait.waker = waker;
    if (!waker) wait.cause = source == "timer" ? "a timer" : sleeper.for_io ? "the disk" : "an interrupt";
  }

  Log& log_;
  std::unordered_map<std::int64_t, State> states_;
};

}  // namespace

const Sighting* Thread::sighting_after(Microseconds time) const {
  if (sightings.empty()) return nullptr;
  return &*std::partition_point(sightings.begin(), sightings.end() - 1,
                                [&](const Sighting& each) { return each.time < time; });
}

std::string Thread::label_at(Microseconds time) const {
  const Sighting* sighting = sighting_after(time);
  return sighting ? sighting->label : fmt::format("thread {}", id);
}

Log parse_log(std::string_view text) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  Log log;
  bool has_header = false;
  std::vector<Record> records;
  std::size_t number = 0;
  for (const std::string_view line : fields_of(text, "\n")) {
    ++number;
    if (line.starts_with(signature)) {
      if (has_header)
        throw std::runtime_error(fmt::format("a second log begins at line {}; give one at a time", number));
      log.target = target_in(line);
      has_header = true;
    } else if (std::optional<Record> record = to_record(line, number)) {
      records.push_back(std::move(*record));
    } else if (line.find_first_not_of(" \r") != std::string_view::npos) {
      log.unreadable_lines.push_back(number);
    }
  }
  if (!has_header) {
    throw std::runtime_error(
        "no line starts with 'spile-waits', so this is no log of `stap --example waits`");
  }
  if (records.empty()) throw std::runtime_error("the log has no records");

  // Two CPUs may deliver their records in the other order.
  std::sort(records.begin(), records.end(), [](const Record& left, const Record& right) {
    return std::tie(left.time, left.line) < std::tie(right.time, right.line);
  });
  log.start = records.front().time;
  Historian historian(log);
  for (const Record& record : records) historian.add(record);
  return log;
}

}  // namespace spile::critical_path
