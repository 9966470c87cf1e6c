// A global needs no lock when kernel handlers only read it, only add to it, or touch it once in a run. The
// others are grouped so that each handler needs at most one lock, which rules out deadlock.
#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "compiler/ir/effects.hpp"
#include "compiler/ir/flow.hpp"
#include "compiler/ir/postponing.hpp"
#include "compiler/ir/single_access.hpp"
#include "compiler/ir/steps.hpp"

namespace spile::ir {
namespace {

using Place = std::pair<BlockId, std::size_t>;  // of an instruction

class Locker {
 public:
  Locker(abi::Bundle& bundle, const PassOptions& options)
      : bundle_(bundle),
        options_(options),
        effects_(effects_of(bundle.program)),
        access_(bundle.program.globals.size()),
        groups_(access_.size()) {
    std::iota(groups_.begin(), groups_.end(), 0);
    for (const abi::Handler& handler : bundle.handlers) {
      if (handler.placement != abi::Placement::host) bodies_.push_back(handler.body);
    }
  }

  void run() {
    for (const FunctionId body : bodies_) {
      for (const auto& [global, access] : effects_[body].globals) access_[global] |= access;
    }
    for (const FunctionId body : bodies_) {
      const GlobalId lock = lock_of(body);
      for (const auto& [global, access] : effects_[body].globals) {
        if (needs_lock(global)) groups_[group_of(global)] = lock;
      }
    }
    const std::vector<ThreadArray> thread_arrays = find_thread_arrays(bundle_);
    std::vector<bool> shared_by_threads(access_.size());  // by lock
    for (GlobalId global = 0; global < access_.size(); ++global) {
      if (needs_lock(global) && thread_arrays[global] == ThreadArray::no)
        shared_by_threads[group_of(global)] = true;
    }
    std::map<GlobalId, std::vector<FunctionId>> bodies_by_lock;
    for (const FunctionId body : bodies_)
      if (const GlobalId lock = lock_of(body); lock != none) bodies_by_lock[lock].push_back(body);
    for (const auto& [lock, bodies] : bodies_by_lock) guard(lock, bodies, !shared_by_threads[lock]);
    for (GlobalId id = 0; id < access_.size(); ++id) {
      Global& global = bundle_.program.globals[id];
      global.by_thread_id = global.per_thread && thread_arrays[id] == ThreadArray::by_thread_id;
    }
  }

 private:
  [[nodiscard]] bool needs_lock(GlobalId global) const { return access_[global] > adds; }

  void guard(GlobalId lock, const std::vector<FunctionId>& bodies, bool per_thread) {
    std::vector<bool> guarded(access_.size());
    for (GlobalId global = 0; global < guarded.size(); ++global)
      guarded[global] = needs_lock(global) && group_of(global) == lock;
    const SingleAccess single(bundle_.program, effects_, guarded, bodies);
    if (!per_thread && single.needs_no_lock()) return;
    for (GlobalId global = 0; global < guarded.size(); ++global) {
      if (!guarded[global]) continue;
      bundle_.sharing[global].lock = lock;
      bundle_.program.globals[global].per_thread = per_thread;
    }
    std::map<FunctionId, std::optional<SingleAccess::Read>> reads_by_body;
    for (const FunctionId body : bodies) reads_by_body[body] = single.lone_read(body);
    Postponer postponer(bundle_);
    for (const FunctionId body : bodies_that_cut_in(bundle_, bodies, options_)) {
      // A plain read of one integer never needs the holder's help.
      if (reads_by_body.at(body) && !reads_by_body.at(body)->tests_presence) continue;
      Function attempt = bundle_.program.functions[body];
      take_lock(attempt, lock, std::nullopt);
      if (!postponer.rewrite(attempt)) continue;
      bundle_.program.functions[body] = std::move(attempt);
      reads_by_body.erase(body);
    }
    for (const auto& [body, read] : reads_by_body) take_lock(bundle_.program.functions[body], lock, read);
    postponer.finish();
  }

  void take_lock(Function& function, GlobalId lock, std::optional<SingleAccess::Read> read) const {
    const std::vector<Place> places = first_uses(function);
    // A hit that is skipped after its read must not have added to anything before.
    const bool looks_past =
        read && (!read->tests_presence || places == std::vector{Place{read->block, read->index}});
    if (looks_past && read->tests_presence) insist_if_present_and_zero(function, *read, lock);
    for (const auto& [block, index] : places)
      insert_lock(function, function.blocks[block], index, lock, looks_past);
    order_blocks(function);
  }

  // The holder may have made the element and not yet given it its value. So that one case needs the lock
  // after all.
  void insist_if_present_and_zero(Function& function, const SingleAccess::Read& read, GlobalId lock) const {
    const Instruction find = function.blocks[read.block].code[read.index];
    const BlockId rest = split_block(function, read.block, read.index + 1);
    const auto compute = [&](Op op, std::vector<Operand> arguments, std::uint32_t subject = 0) {
      function.blocks[read.block].code.push_back({op, static_cast<LocalId>(function.locals.size()), subject,
                                                  0, std::move(arguments), find.position});
      function.locals.emplace_back();
      return Operand::local(function.locals.size() - 1);
    };
    const Operand cursor = Operand::local(find.result), zero = Operand::integer(0);
    const Operand is_zero = compute(Op::equal, {compute(Op::get, {cursor}, find.subject), zero});
    const Operand is_doubtful = compute(Op::select, {cursor, is_zero, zero});
    function.blocks[read.block].end = {Terminator::Kind::branch, is_doubtful,
                                       static_cast<BlockId>(function.blocks.size()), rest};
    function.blocks.push_back({{{Op::copy, find.result, 0, 0, {cursor}, find.position}},
                               {Terminator::Kind::jump, {}, rest},
                               function.blocks[rest].on_fault});
    insert_lock(function, function.blocks.back(), 0, lock, false);
  }

  GlobalId group_of(GlobalId global) {
    while (groups_[global] != global) global = groups_[global] = groups_[groups_[global]];
    return global;
  }

  GlobalId lock_of(FunctionId body) {
    for (const auto& [global, access] : effects_[body].globals) {
      if (needs_lock(global)) return group_of(global);
    }
    return none;
  }

  // Whether the instruction uses a global to which the kernel's handlers do more than `harmless`.
  [[nodiscard]] bool uses_global_beyond(std::uint8_t harmless, const Instruction& instruction) const {
    if (instruction.op != Op::call)
      return access_of(bundle_.program, instruction) != 0 && access_[instruction.subject] > harmless;
    return std::ranges::any_of(effects_[instruction.subject].globals,
                               [&](const auto& use) { return access_[use.first] > harmless; });
  }

  // By block: whether a run that enters it can still come to a global that needs the lock.
  [[nodiscard]] std::vector<bool> leads_to_guarded_global(const Function& function) const {
    std::vector<bool> leads;
    leads.reserve(function.blocks.size());
    for (const Block& block : function.blocks)
      leads.push_back(std::ranges::any_of(
          block.code, [&](const Instruction& each) { return uses_global_beyond(adds, each); }));
    for (std::vector<bool> before; std::exchange(before, leads) != leads;) {
      for (BlockId id = function.blocks.size(); id-- > 0;)
        for_each_successor(function.blocks[id], [&](BlockId next) { leads[id] = leads[id] || leads[next]; });
    }
    return leads;
  }

  // As late as possible, so that a handler which filters first rejects events without the lock. An addition
  // counts as a use if the lock may be needed after it: a hit that is skipped must have changed nothing.
  [[nodiscard]] std::vector<Place> first_uses(const Function& function) const {
    const std::vector<bool> may_need_lock = leads_to_guarded_global(function);
    std::vector<Place> places;
    std::vector<bool> reached(function.blocks.size());
    std::vector<BlockId> unlocked{0};
    while (!unlocked.empty()) {
      const BlockId id = unlocked.back();
      unlocked.pop_back();
      if (reached[id] || !may_need_lock[id]) continue;
      reached[id] = true;
      const Block& block = function.blocks[id];
      const auto use = std::find_if(block.code.begin(), block.code.end(),
                                    [&](const Instruction& each) { return uses_global_beyond(reads, each); });
      if (use == block.code.end()) {
        for_each_successor(block, [&](BlockId next) { unlocked.push_back(next); });
      } else {
        places.emplace_back(id, use - block.code.begin());
        if (block.on_fault != none) unlocked.push_back(block.on_fault);
      }
    }
    return places;
  }

  void insert_lock(Function& function, Block& block, std::ptrdiff_t index, GlobalId lock,
                   bool looks_past) const {
    std::vector<Instruction>& code = block.code;
    Instruction taking{Op::lock, none, lock, looks_past ? 1 : 0, {}, code[index].position};
    if (bundle_.program.globals[lock].per_thread) {
      const auto pid_tgid = static_cast<std::int64_t>(Context::pid_tgid);
      auto thread = std::find_if(code.begin(), code.begin() + index, [&](const Instruction& each) {
        return each.op == Op::context && each.detail == pid_tgid;
      });
      // The lock gets a copy of its own, as the script may change the local meanwhile.
      const LocalId copy = function.locals.size();
      function.locals.emplace_back();
      if (thread == code.begin() + index) {
        code.insert(thread, {Op::context, copy, 0, pid_tgid, {}, taking.position});
      } else {
        code.insert(thread + 1, {Op::copy, copy, 0, 0, {Operand::local(thread->result)}, taking.position});
      }
      taking.arguments = {Operand::local(copy)};
      ++index;
    }
    code.insert(code.begin() + index, std::move(taking));
  }

  abi::Bundle& bundle_;
  const PassOptions& options_;
  std::vector<Effects> effects_;      // by function
  std::vector<std::uint8_t> access_;  // by global: what all the kernel's handlers do to it
  std::vector<GlobalId> groups_;      // a union-find forest; a lock is named by its root
  std::vector<FunctionId> bodies_;
};

}  // namespace

void insert_locks(abi::Bundle& bundle, const PassOptions& options) { Locker(bundle, options).run(); }

}  // namespace spile::ir
