// For `stap --merge`: which handlers run once, on the totals, and whether the script then keeps its meaning.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <stdexcept>

#include "compiler/ir/effects.hpp"
#include "compiler/ir/steps.hpp"

namespace spile::ir {
namespace {

enum class Role : std::uint8_t { begin, report, event };

// How a handler uses one global.
struct Use {
  PositionId reads = none, adds = none, replaces = none, clears = none;

  [[nodiscard]] bool only_adds() const { return reads == none && !overwrites(); }
  [[nodiscard]] bool overwrites() const { return replaces != none || clears != none; }
  [[nodiscard]] bool changes() const { return adds != none || overwrites(); }
};

struct Member {
  Role role = Role::event;
  bool is_timer = false, is_last = false;
  PositionId prints = none;
  PositionId needs_its_host = none;  // where it reads the kernel or names an address
  std::map<GlobalId, Use> uses;
};

class MergePlanner {
 public:
  explicit MergePlanner(abi::Bundle& bundle)
      : bundle_(bundle), program_(bundle.program), members_(bundle.handlers.size()) {
    const CallGraph calls(program_);
    const std::vector<Effects> effects = effects_of(program_);
    for (std::size_t index = 0; index < members_.size(); ++index) {
      const abi::Handler& handler = bundle.handlers[index];
      for (const FunctionId function : calls.reachable_from(handler.body))
        for_each_instruction(program_.functions[function],
                             [&](const Instruction& each) { note(each, members_[index]); });
      if (effects[handler.body].reads_kernel || effects[handler.body].runs_only_in_kernel)
        members_[index].needs_its_host = handler.position;
    }
    for (const abi::Site& site : bundle.sites) choose_role(site);
  }

  void run() {
    for (Member& member : members_) {
      if (member.is_timer && member.role == Role::report && counts_on_each_host(member))
        member.role = Role::event;
    }
    for (GlobalId global = 0; global < program_.globals.size(); ++global) plan(global);
    for (std::uint32_t index = 0; index < members_.size(); ++index) {
      if (is_central(members_[index])) bundle_.merging.central_handlers.push_back(index);
    }
  }

 private:
  void note(const Instruction& instruction, Member& member) const {
    const Op op = instruction.op;
    const auto stream = static_cast<Stream>(instruction.detail);
    if (op == Op::print && (stream == Stream::output || stream == Stream::file))
      member.prints = instruction.position;
    if (op == Op::stack) member.needs_its_host = instruction.position;
    if (access_of(program_, instruction) == 0 || program_.globals[instruction.subject].per_hit) return;
    Use& use = member.uses[instruction.subject];
    if (op == Op::clear || op == Op::erase) {
      use.clears = instruction.position;
    } else if (has_effect(op, adds_to_global)) {
      use.adds = instruction.position;
    } else if (op == Op::sort || access_of(program_, instruction) == reads) {
      use.reads = instruction.position;
    } else {
      use.replaces = instruction.position;
    }
  }

  void choose_role(const abi::Site& site) {
    Member& member = members_[site.handler];
    const auto* phase = std::get_if<abi::LifecycleEvent>(&site.event);
    member.is_timer = std::holds_alternative<abi::TimerEvent>(site.event);
    member.is_last = phase != nullptr && phase->kind != abi::LifecycleEvent::Kind::begin;
    // A timer that looks at the task that it interrupts is in the kernel. If it prints a total, it is a
    // report all the same, and is refused as one.
    const bool is_in_kernel = bundle_.handlers[site.handler].placement == abi::Placement::kernel;
    if (is_in_kernel && member.is_timer) member.needs_its_host = bundle_.handlers[site.handler].position;
    member.role = phase != nullptr && !member.is_last ? Role::begin
                  : is_in_kernel && !member.is_timer  ? Role::event
                                                      : Role::report;
  }

  [[nodiscard]] bool is_added_to_by_another(GlobalId global, const Member& asker) const {
    return std::ranges::any_of(members_, [&](const Member& other) {
      const auto use = other.uses.find(global);
      const bool may_be_event = other.role == Role::event || (other.is_timer && other.prints == none);
      return &other != &asker && may_be_event && use != other.uses.end() && use->second.only_adds();
    });
  }

  [[nodiscard]] bool is_shared_with_events(GlobalId global, const Use& own) const {
    return std::ranges::any_of(members_, [&](const Member& other) {
      const auto use = other.uses.find(global);
      return other.role == Role::event && use != other.uses.end() && (own.changes() || use->second.changes());
    });
  }

  // A timer that prints nothing may take samples or keep house on its host, unless it depends on a total.
  [[nodiscard]] bool counts_on_each_host(const Member& timer) const {
    bool belongs_to_host = timer.needs_its_host != none;
    for (const auto& [global, use] : timer.uses) {
      if (!use.only_adds() && is_added_to_by_another(global, timer)) return false;
      belongs_to_host |= use.only_adds() || is_shared_with_events(global, use) ||
                         program_.globals[global].name.starts_with("__remote_");
    }
    return belongs_to_host && timer.prints == none;
  }

  static bool is_central(const Member& member) {
    return member.role != Role::event && member.needs_its_host == none;
  }

  [[nodiscard]] std::string place(PositionId id) const {
    const Position& position = program_.positions[id];
    return fmt::format("{}:{}:{}", position.file, position.line, position.column);
  }

  [[noreturn]] void refuse(GlobalId global, const std::string& reason) const {
    const std::string& name = program_.globals[global].name;
    throw std::runtime_error(
        fmt::format("--merge cannot combine the global '{}': {}", name.substr(0, name.find('.')), reason));
  }

  template <typename Visit>
  void for_each_use(GlobalId global, Visit visit) const {
    for (const Member& member : members_) {
      if (const auto use = member.uses.find(global); use != member.uses.end()) visit(member, use->second);
    }
  }

  void plan(GlobalId global) {
    bool is_reported = false, is_changed_on_hosts = false, is_added_at_begin = false, is_set_at_begin = false;
    PositionId changed_by_report = none;
    for_each_use(global, [&](const Member& member, const Use& use) {
      if (member.role == Role::begin) {
        is_added_at_begin |= use.only_adds();
        is_set_at_begin |= use.overwrites() || (use.changes() && !use.only_adds());
      }
      is_changed_on_hosts |= use.changes() && member.role != Role::report && !is_central(member);
      // Scripts empty their working arrays at the end, only so that those are not displayed.
      if (member.role != Role::report || (member.is_last && use.reads == none)) return;
      is_reported = true;
      if (use.changes() && is_central(member))
        changed_by_report = std::min({use.adds, use.replaces, use.clears});
    });
    is_added_at_begin &= !is_set_at_begin;
    const bool is_total = is_changed_on_hosts || is_added_at_begin;
    if (!is_reported || (!is_total && changed_by_report == none)) return;
    for_each_use(global, [&](const Member& member, const Use& use) { check(global, member, use, is_total); });
    if (!is_total) return;
    if (program_.globals[global].wraps)
      refuse(global, "it is declared with %, so what it keeps depends on the order of the events");
    bundle_.merging.totals.push_back(global);
    if (is_added_at_begin) bundle_.merging.added_at_begin.push_back(global);
  }

  void check(GlobalId global, const Member& member, const Use& use, bool is_total) const {
    if (is_central(member)) return;
    if (member.role == Role::report && (!member.is_last || use.reads != none)) {
      refuse(global, fmt::format("the report at {} also needs one host's kernel, tasks or symbols",
                                 place(member.needs_its_host)));
    }
    if (member.role == Role::report || use.only_adds() || (member.role == Role::begin && !use.changes()))
      return;
    if (!is_total)
      refuse(global, fmt::format("a report changes it, and each host reads its own at {}", place(use.reads)));
    const char* verb = use.replaces != none ? "assigns it"
                       : use.clears != none ? "deletes from it"
                                            : "reads it";
    const PositionId where = use.replaces != none ? use.replaces
                             : use.clears != none ? use.clears
                                                  : use.reads;
    refuse(global,
           fmt::format("a report uses it, and each host {} at {}; only ++, += and <<< add up across hosts",
                       verb, place(where)));
  }

  abi::Bundle& bundle_;
  const Program& program_;
  std::vector<Member> members_;  // by handler
};

}  // namespace

void plan_merging(abi::Bundle& bundle) { MergePlanner(bundle).run(); }

}  // namespace spile::ir
