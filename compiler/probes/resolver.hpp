// Finds the sites of built-in probe points.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <algorithm>
#include "compiler/debuginfo/scope.hpp"
#include "compiler/probes/point.hpp"
#include "platform/bundle/site.hpp"

namespace spile::debuginfo {
class Catalog;
}

namespace spile::syscalls {
struct Variant;
}

namespace spile::probes {

// The files of the processes that --cgroup or --container chose, perhaps on another host. See CgroupFiles.
struct ChosenFiles {
  std::function<std::vector<std::string>()> mapped;
  std::function<std::string(const std::string& path)> find;
  std::string copies;  // the folder under which `find` puts another host's files
};

struct Options {
  bool guru = false;
  std::string command;          // of -c, whose program is that of a `process` without an argument
  std::int64_t target_pid = 0;  // of -x, likewise
  std::string sysroot;          // holds the files of the machine that will run the script
  std::map<std::string, std::string> environment;  // where that machine's differs from ours
  bool callees_match_all = false;  // -DSTAP_CALLEE_MATCHALL: a .callee probe fires for any caller
  std::optional<ChosenFiles> chosen;
};

// A call of a tapset function that decides whether an event is one that the point asked for. The handler
// starts as if with `if (!function(arguments...)) next`, before any alias's prologue.
struct Guard {
  std::string function;
  std::vector<Argument> arguments;
  bool at_entry = false;  // of a return probe: `if (!@entry(function(arguments...))) next`
  bool operator==(const Guard&) const = default;
};

// How a return in a program is seen, and finds the values that its call saved at the entry.
struct UserReturn {
  std::vector<abi::UserCodeEvent> exits;  // each becomes a site, in place of Match::site
  std::int64_t function = 0;              // tells it from the other functions of its file
  bool by_frame = true;                   // the stack pointer tells one call from another
  bool nests = false;         // tail calls may enter it again before it returns, with the same stack pointer
  bool by_goroutine = false;  // its stack may move, and it may change threads

  // Then the other callers of those functions pass these exits too.
  [[nodiscard]] bool follows_tail_calls() const {
    return std::ranges::any_of(exits, [](const abi::UserCodeEvent& exit) { return exit.tail_calls != 0; });
  }
};

struct Match {
  // All but `handler` and `name` are set. Keep `numbers`, and append any others after them.
  abi::Site site;
  debuginfo::ScopePtr scope;                   // null where there are no $variables
  std::map<std::string, std::string> strings;  // constants, by whole name: "$$name", "$$provider", "$$system"
  std::optional<Guard> guard;
  const syscalls::Variant* system_call = nullptr;  // of a syscall.* point, which also sets `site.name`
  // Whether @entry is allowed. `scope` then has only $return and globals; Resolver::entry_of has the rest.
  bool is_return = false;
  std::optional<UserReturn> user_return;
  // begin, end, error and procfs. In procfs, `$value` is the global abi::FileEvent::value_global.
  bool interruptible = false;
  bool never = false;  // check the handler, then drop it; `site.event` means nothing
  std::function<std::optional<Match>()> make_entry;  // for Resolver::entry_of
  // At the entry of an unoptimized function: the same probe where its parameters all have addresses.
  std::function<std::optional<Match>()> after_prologue;
};

struct Failure {
  std::string message;                  // such as: no match for function "vfs_raed" in the kernel
  std::vector<std::string> candidates;  // nearest first
  // When no built-in pattern fits: the first component that none accepts. `candidates` are then all the
  // components that could stand there, to which those of aliases may be added.
  std::optional<std::size_t> mismatch;
  // If set, gives a better account. That is too slow to make for a point that is optional.
  std::function<Failure()> explain;
};

struct Resolution {
  std::vector<Match> matches;
  std::optional<Failure> failure;     // set exactly when there are no matches; `?` and `!` ignore it
  std::vector<std::string> warnings;  // unless -w
  std::vector<std::string> notes;     // for -v
};

class Resolver {
 public:
  // Opens no file until a point needs it.
  Resolver(debuginfo::Catalog& catalog, Options options) : catalog_(catalog), options_(std::move(options)) {}

  [[nodiscard]] Resolution resolve(const Point& point) const;

  // The entry that pairs with a return, for @entry. For any other site in code, the first instruction of
  // the real function around it, for target::EntryValues. Empty if there is none. It has no guard.
  [[nodiscard]] static std::optional<Match> entry_of(const Match& match);

 private:
  debuginfo::Catalog& catalog_;
  Options options_;
};

// For --dump-probe-types, sorted: "kernel.function(string).return" and so on.
std::vector<std::string> probe_types();

}  // namespace spile::probes
