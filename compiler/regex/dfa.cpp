#include "compiler/regex/dfa.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "compiler/regex/regex.hpp"

namespace spile::regex {
namespace {

constexpr std::size_t max_states = 2000;
constexpr std::size_t max_work = 20'000'000;

// One path through the graph. Registers are numbered in the order of their positions, so comparing two
// sources compares positions.
struct Thread {
  NodeId node;
  std::vector<Source> tags;
  auto operator<=>(const Thread&) const = default;
};

struct Configuration {
  std::vector<Thread> threads;  // the preferred first
  bool at_start = false;
  bool matched = false;  // so that no later start can win
  auto operator<=>(const Configuration&) const = default;
};

class Determiniser {
 public:
  Determiniser(const Nfa& nfa, bool with_groups)
      : nfa_(nfa),
        with_groups_(with_groups),
        fresh_{nfa.start, std::vector<Source>(with_groups ? 2 * nfa.group_count : 0, nowhere)} {
    for (const Node& node : nfa.nodes) boundaries_ |= node.bytes ^ (node.bytes << 1);
    boundaries_.set(1);
  }

  Dfa run() {
    Dfa dfa{.start = arrive({.at_start = true})};
    while (dfa.states.size() < found_.size()) dfa.states.push_back(explore(*found_[dfa.states.size()]));
    return dfa;
  }

 private:
  State explore(const Configuration& from) {
    State state;
    Configuration ending = from;
    state.at_end.match = follow_empty_paths(ending, true);
    for (int byte = 1; byte < 256; ++byte) {
      if (!boundaries_[byte]) continue;
      Configuration moved{.matched = from.matched};
      for (const Thread& thread : from.threads) {
        const Node& node = nfa_.nodes[thread.node];
        if (node.bytes[byte]) moved.threads.push_back({node.next, thread.tags});
      }
      Step step = arrive(std::move(moved));
      if (state.ranges.empty() || state.ranges.back().step != step)
        state.ranges.push_back({byte, std::move(step)});
    }
    return state;
  }

  // Leaves the threads that wait for a byte or for the end, and returns the tags of the best that accepts.
  std::optional<std::vector<Source>> follow_empty_paths(Configuration& configuration, bool at_end) {
    std::vector<Thread> pending(configuration.threads.rbegin(), configuration.threads.rend());
    configuration.threads.clear();
    std::vector<bool> seen(nfa_.nodes.size());
    std::optional<std::vector<Source>> match;
    while (!pending.empty()) {
      Thread thread = std::move(pending.back());
      pending.pop_back();
      if (seen[thread.node]) continue;
      seen[thread.node] = true;
      work_ += 1 + thread.tags.size();

      const Node& node = nfa_.nodes[thread.node];
      if (node.kind == Node::Kind::accept) {
        match = std::move(thread.tags);
      } else if (node.kind == Node::Kind::bytes || (node.kind == Node::Kind::at_end && !at_end)) {
        configuration.threads.push_back(std::move(thread));
      } else if (node.kind != Node::Kind::at_start || configuration.at_start) {
        if (node.kind == Node::Kind::fork) pending.push_back({node.other, thread.tags});
        if (node.kind == Node::Kind::tag && with_groups_) thread.tags[node.tag] = here;
        pending.push_back({node.next, std::move(thread.tags)});
      }
    }
    return match;
  }

  Step arrive(Configuration configuration) {
    if (!configuration.matched) configuration.threads.push_back(fresh_);
    Step step{.match = follow_empty_paths(configuration, false)};
    auto& threads = configuration.threads;
    if (step.match) {
      configuration.matched = true;
      std::erase_if(threads,
                    [&](const Thread& thread) { return !with_groups_ || thread.tags[0] > (*step.match)[0]; });
    }
    // With no thread left, a fresh one has just died too, and so would every later one.
    if (threads.empty()) return step;
    if (!with_groups_) std::sort(threads.begin(), threads.end());
    step.registers = renumber(threads);
    step.target = state_of(std::move(configuration));
    return step;
  }

  // Gives the positions that are still wanted the lowest registers, and returns where each one was.
  static std::vector<Source> renumber(std::vector<Thread>& threads) {
    std::vector<Source> live;
    for (const Thread& thread : threads) live.insert(live.end(), thread.tags.begin(), thread.tags.end());
    std::erase(live, nowhere);
    std::sort(live.begin(), live.end());
    live.erase(std::unique(live.begin(), live.end()), live.end());
    for (Thread& thread : threads) {
      for (Source& tag : thread.tags) {
        if (tag != nowhere)
          tag = static_cast<Source>(std::lower_bound(live.begin(), live.end(), tag) - live.begin());
      }
    }
    return live;
  }

  StateId state_of(Configuration configuration) {
    const auto [entry, added] = ids_.try_emplace(std::move(configuration), found_.size());
    if (added) found_.push_back(&entry->first);
    if (found_.size() > max_states || work_ > max_work) {
      throw PatternError(
          fmt::format("the pattern is too complex for a matcher of {} states; anchor it with '^', or split "
                      "it into several tests",
                      max_states));
    }
    return entry->second;
  }

  const Nfa& nfa_;
  bool with_groups_;
  Thread fresh_;        // begins a match at the current position
  ByteSet boundaries_;  // the bytes that some node treats differently from the byte before
  std::map<Configuration, StateId> ids_;
  std::vector<const Configuration*> found_;
  std::size_t work_ = 0;
};

}  // namespace

Dfa determinise(const Nfa& nfa, bool with_groups) { return Determiniser(nfa, with_groups).run(); }

}  // namespace spile::regex
