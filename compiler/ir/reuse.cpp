// Reuses what was computed on every path to an instruction: `tid()` called twice, one key looked up for `in`
// and again for its value, or the start that two `->` chains share.
#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "compiler/ir/effects.hpp"
#include "compiler/ir/flow.hpp"
#include "compiler/ir/steps.hpp"

namespace spile::ir {
namespace {

constexpr std::size_t most_facts = 24;  // which keeps the pass linear

// Each instruction's result still holds what it would give now.
using Facts = std::vector<Instruction>;

bool same_computation(const Instruction& a, const Instruction& b) {
  return a.op == b.op && a.subject == b.subject && a.detail == b.detail && a.arguments == b.arguments;
}

bool is_reusable(const Instruction& instruction) {
  if (instruction.op == Op::context) return static_cast<Context>(instruction.detail) == Context::pid_tgid;
  // clang has merged what loads of C it could, and the others may be volatile.
  if (instruction.op == Op::load) return static_cast<Space>(instruction.subject) != Space::either;
  return has_effect(instruction.op, computes) || instruction.op == Op::find ||
         instruction.op == Op::task_name;
}

// Whether the instruction is one of those that a filter such as `pid() == target()` is made of.
bool only_filters(const Instruction& instruction) {
  return has_effect(instruction.op, computes) || instruction.op == Op::context || instruction.op == Op::get ||
         instruction.op == Op::read_register || instruction.op == Op::argument;
}

class Reuser {
 public:
  Reuser(const Program& program, Function& function) : program_(program), function_(function) {}

  bool run() {
    std::vector<Block>& blocks = function_.blocks;
    std::vector<std::optional<Facts>> at_start(blocks.size());
    for (BlockId id = 0; id < blocks.size(); ++id) {
      for_each_successor(blocks[id], [&](BlockId next) {
        if (next <= id || next == blocks[id].on_fault) at_start[next].emplace();
      });
    }
    bool filtering = true;
    for (BlockId id = 0; id < blocks.size(); ++id) {
      facts_ = std::exchange(at_start[id], std::nullopt).value_or(Facts{});
      for (Instruction& instruction : blocks[id].code) {
        filtering &= only_filters(instruction);
        visit(instruction);
      }
      // A value kept past a leading filter would need scratch memory for the events that it rejects too.
      if (filtering) facts_.clear();
      for_each_successor(blocks[id], [&](BlockId next) { pass_on(at_start[next]); });
    }
    return changed_;
  }

 private:
  void pass_on(std::optional<Facts>& theirs) const {
    if (!theirs) theirs = facts_;
    std::erase_if(*theirs, [&](const Instruction& fact) {
      return std::find(facts_.begin(), facts_.end(), fact) == facts_.end();
    });
  }

  void visit(Instruction& instruction) {
    for (Operand& argument : instruction.arguments) see_through_copy(argument);
    if (instruction.result != none && instruction.op != Op::copy) reuse(instruction);
    std::erase_if(facts_, [&](const Instruction& fact) { return spoils(instruction, fact); });
    if (instruction.result == none || uses(instruction, instruction.result)) return;
    if (instruction.op == Op::insert) {
      facts_.push_back(instruction);
      facts_.push_back({Op::find, instruction.result, instruction.subject, 0, instruction.arguments});
    } else if (is_reusable(instruction)) {
      facts_.push_back(instruction);
    }
    if (facts_.size() > most_facts) facts_.erase(facts_.begin(), facts_.end() - most_facts);
  }

  void see_through_copy(Operand& operand) {
    for (const Instruction& fact : facts_) {
      if (fact.op != Op::copy || operand != Operand::local(fact.result)) continue;
      operand = fact.arguments[0];
      changed_ = true;
      return;
    }
  }

  void reuse(Instruction& instruction) {
    for (const Instruction& fact : facts_) {
      if (!same_computation(fact, instruction)) continue;
      instruction = {Op::copy, instruction.result, 0, 0, {Operand::local(fact.result)}, instruction.position};
      changed_ = true;
      return;
    }
  }

  static bool uses(const Instruction& instruction, LocalId local) {
    return std::count(instruction.arguments.begin(), instruction.arguments.end(), Operand::local(local)) != 0;
  }

  [[nodiscard]] bool spoils(const Instruction& instruction, const Instruction& fact) const {
    if (instruction.result != none && (fact.result == instruction.result || uses(fact, instruction.result)))
      return true;
    if (has_effect(fact.op, computes) || fact.op == Op::context) return false;
    const Op op = instruction.op;
    const bool is_about_same_array = access_of(program_, fact) != 0 && fact.subject == instruction.subject;
    // An insertion may add the key that was not found, and in a wrapping array it may evict any element.
    if (op == Op::insert)
      return is_about_same_array && (fact.op == Op::find || program_.globals[fact.subject].wraps);
    if (op == Op::erase || op == Op::clear) return is_about_same_array;
    // These change neither an array's keys nor the probed program. Any other effect might.
    constexpr std::array harmless{Op::set,  Op::accumulate, Op::sample,     Op::print,
                                  Op::tick, Op::load,       Op::load_string};
    return !is_pure(instruction) && std::ranges::count(harmless, op) == 0;
  }

  const Program& program_;
  Function& function_;
  Facts facts_;
  bool changed_ = false;
};

}  // namespace

void reuse_results(const Program& program, Function& function) {
  if (Reuser(program, function).run()) simplify(function);
}

}  // namespace spile::ir
