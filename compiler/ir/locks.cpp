// A global needs no lock when kernel handlers only read it or only add to it. The others are grouped so
// that each handler needs at most one lock, which rules out deadlock.
#include <algorithm>
#include <numeric>

#include "compiler/ir/effects.hpp"
#include "compiler/ir/flow.hpp"
#include "compiler/ir/steps.hpp"

namespace spile::ir {
namespace {

class Locker {
 public:
  explicit Locker(abi::Bundle& bundle)
      : bundle_(bundle),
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
    const std::vector<bool> thread_arrays = find_thread_arrays(bundle_);
    std::vector<bool> shared_by_threads(access_.size());  // by lock
    for (GlobalId global = 0; global < access_.size(); ++global) {
      if (needs_lock(global) && !thread_arrays[global]) shared_by_threads[group_of(global)] = true;
    }
    for (GlobalId global = 0; global < access_.size(); ++global) {
      if (!needs_lock(global)) continue;
      bundle_.sharing[global].lock = group_of(global);
      bundle_.program.globals[global].per_thread = !shared_by_threads[group_of(global)];
    }
    for (const FunctionId body : bodies_) {
      if (const GlobalId lock = lock_of(body); lock != none) take_lock(bundle_.program.functions[body], lock);
    }
  }

 private:
  [[nodiscard]] bool needs_lock(GlobalId global) const { return access_[global] > adds; }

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

  // Additions count too: a hit that is skipped for the lock must have changed nothing.
  [[nodiscard]] bool uses_changing_global(const Instruction& instruction) const {
    if (instruction.op != Op::call) {
      return access_of(bundle_.program, instruction) != 0 && access_[instruction.subject] > reads;
    }
    for (const auto& [global, access] : effects_[instruction.subject].globals) {
      if (access_[global] > reads) return true;
    }
    return false;
  }

  // As late as possible, so that a handler which filters first rejects events without the lock.
  void take_lock(Function& function, GlobalId lock) const {
    std::vector<bool> reached(function.blocks.size());
    std::vector<BlockId> unlocked{0};
    while (!unlocked.empty()) {
      const BlockId id = unlocked.back();
      unlocked.pop_back();
      if (reached[id]) continue;
      reached[id] = true;
      Block& block = function.blocks[id];
      const auto use = std::find_if(block.code.begin(), block.code.end(),
                                    [&](const Instruction& each) { return uses_changing_global(each); });
      if (use == block.code.end()) {
        for_each_successor(block, [&](BlockId next) { unlocked.push_back(next); });
      } else {
        insert_lock(function, block, use - block.code.begin(), lock);
        if (block.on_fault != none) unlocked.push_back(block.on_fault);
      }
    }
  }

  void insert_lock(Function& function, Block& block, std::ptrdiff_t index, GlobalId lock) const {
    std::vector<Instruction>& code = block.code;
    Instruction taking{Op::lock, none, lock, 0, {}, code[index].position};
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
  std::vector<Effects> effects_;      // by function
  std::vector<std::uint8_t> access_;  // by global: what all the kernel's handlers do to it
  std::vector<GlobalId> groups_;      // a union-find forest; a lock is named by its root
  std::vector<FunctionId> bodies_;
};

}  // namespace

void insert_locks(abi::Bundle& bundle) { Locker(bundle).run(); }

}  // namespace spile::ir
