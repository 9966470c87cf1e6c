#include "compiler/ir/postponing.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "compiler/ir/alike.hpp"
#include "compiler/ir/flow.hpp"
#include "compiler/ir/steps.hpp"

namespace spile::ir {
namespace {

// The kernel verifies all of a lock's postponed code again for each handler that takes the lock.
constexpr std::size_t most_instructions = 1000;

LocalId add_local(Function& function, Local like = {}) {
  like.name.clear();
  function.locals.push_back(std::move(like));
  return function.locals.size() - 1;
}

BlockId add_block(Function& function, Block block = {}) {
  function.blocks.push_back(std::move(block));
  return function.blocks.size() - 1;
}

Terminator jump_to(BlockId block) { return {Terminator::Kind::jump, {}, block}; }

bool reads_memory(const Instruction& instruction) {
  return operation(instruction.op).subject == Subject::a_space;
}

bool reads_clock(const Instruction& instruction) {
  const auto which = static_cast<Context>(instruction.detail);
  return instruction.op == Op::context && (which == Context::monotonic_ns || which == Context::wall_clock_ns);
}

// The rest of a handler, from the block that follows one of its Op::lock instructions.
class Sequel {
 public:
  Sequel(const Program& program, const Function& body, BlockId start)
      : program_(program), body_(body), start_(start), live_(liveness_of(body).at_start[start]) {
    for (std::vector<BlockId> open{start}; !open.empty();) {
      const BlockId id = open.back();
      open.pop_back();
      if (blocks_.insert(id).second)
        for_each_successor(body.blocks[id], [&](BlockId next) { open.push_back(next); });
    }
    for_each([&](const Instruction& each) { ++writes_[each.result], ++size_; });
  }

  [[nodiscard]] std::size_t size() const { return size_; }

  // Works out what must be read ahead, and says whether that can be done.
  bool plan() {
    const CallGraph calls(program_);
    bool is_possible = true, prints = false;
    std::set<LocalId> known;  // to have one value throughout the sequel, which no changing global decides
    for (const LocalId local : live_)
      if (!writes_.contains(local)) known.insert(local);
    for_each([&](const Instruction& each) {
      const bool has_operands = std::ranges::all_of(each.arguments, [&](Operand operand) {
        return !operand.is_local() || known.contains(operand.value);
      });
      const bool can_go_ahead =
          has_operands && !stays_with_event(each) && (asks_event(each) || is_arithmetic(each));
      if (can_go_ahead) ahead_.push_back(&each);
      if (can_go_ahead && writes_.at(each.result) == 1 && !std::ranges::binary_search(live_, each.result))
        known.insert(each.result);
      is_possible &= can_go_ahead || (!asks_event(each) && !stays_with_event(each));
      prints |= does(calls, each, [](const Instruction& inner) { return inner.op == Op::print; });
      if (each.op == Op::call)
        is_possible &= !does(calls, each, [&](const Instruction& inner) {
          return asks_event(inner) || stays_with_event(inner);
        });
    });
    drop_needless_arithmetic();
    return is_possible && !(prints && may_have_printed(calls)) && !reads_clock_in_loop() &&
           std::ranges::count_if(ahead_, [](const Instruction* each) { return reads_memory(*each); }) < 64;
  }

  // Adds to `body` the code that reads ahead and postpones, and gives its first block.
  BlockId write_reading(Function& body, std::int64_t number, FunctionId finisher) const {
    const BlockId first = add_block(body);
    BlockId last = first;
    const auto append = [&](Instruction instruction) {
      body.blocks[last].code.push_back(std::move(instruction));
    };
    const auto keep = [&](Operand value) { append({Op::keep, none, 0, 0, {value}}); };
    keep(Operand::integer(number));
    for (const LocalId local : live_) keep(Operand::local(local));
    const LocalId failures = add_local(body);
    append({Op::copy, failures, 0, 0, {Operand::integer(0)}});
    std::map<LocalId, LocalId> copies;  // the usual path keeps its own locals, and so its use of registers
    std::int64_t failure = 1;
    for (const Instruction* original : ahead_) {
      Instruction early = *original;
      for (Operand& operand : early.arguments)
        if (operand.is_local() && copies.contains(operand.value)) operand.value = copies.at(operand.value);
      if (early.result != none)
        early.result = copies[original->result] = add_local(body, body.locals[early.result]);
      if (reads_memory(early)) {
        const BlockId after = add_block(body);
        const BlockId failed = add_block(
            body, {{{Op::bit_or, failures, 0, 0, {Operand::local(failures), Operand::integer(failure)}}},
                   jump_to(after)});
        const BlockId attempt = add_block(body, {{early}, jump_to(after), failed});
        body.blocks[last].end = jump_to(attempt);
        last = after;
        failure <<= 1;
      } else {
        append(early);
      }
      if (asks_event(early) && early.result != none) keep(Operand::local(early.result));
    }
    keep(Operand::local(failures));
    append({Op::postpone, none, finisher});
    return first;
  }

  // The holder's copy. `empty` is the empty string.
  [[nodiscard]] Function copy_for_holder(Operand empty) const {
    Function copy = body_;
    copy.name = "postponed " + copy.name;
    Block entry{{}, jump_to(start_ + 1)};
    const auto take = [&](LocalId local) {
      const bool is_string = copy.locals[local].type == Type::string;
      entry.code.push_back({Op::kept, local, 0, 0, {is_string ? empty : Operand::integer(0)}});
    };
    std::ranges::for_each(live_, take);
    std::map<const Instruction*, std::pair<LocalId, std::int64_t>>
        answers;  // each with its bit of `failures`
    std::int64_t failure = 1;
    for (const Instruction* each : ahead_) {
      if (!asks_event(*each)) continue;
      const LocalId answer = each->result == none ? none : add_local(copy, copy.locals[each->result]);
      if (answer != none) take(answer);
      answers[each] = {answer, failure};
      failure <<= reads_memory(*each) ? 1 : 0;
    }
    const LocalId failures = add_local(copy);
    take(failures);
    for (const BlockId id : blocks_) {
      for (std::size_t index = body_.blocks[id].code.size(); index-- > 0;) {
        const Instruction& each = body_.blocks[id].code[index];
        const auto answer = answers.find(&each);
        if (answer == answers.end() && each.op != Op::lock) continue;
        std::vector<Instruction>& code = copy.blocks[id].code;
        code.erase(code.begin() + index);
        if (each.result != none)
          code.insert(code.begin() + index,
                      {Op::copy, each.result, 0, 0, {Operand::local(answer->second.first)}});
        if (reads_memory(each)) fail_again(copy, id, index, each, failures, answer->second.second);
      }
    }
    for (Block& block : copy.blocks) for_each_successor(block, [](BlockId& next) { ++next; });
    copy.blocks.insert(copy.blocks.begin(), std::move(entry));
    order_blocks(copy);
    simplify(copy);
    return copy;
  }

 private:
  template <typename Visit>
  void for_each(Visit visit) const {
    for (const BlockId id : blocks_) std::ranges::for_each(body_.blocks[id].code, visit);
  }

  [[nodiscard]] bool uses_per_hit_global(const Instruction& instruction) const {
    return access_of(program_, instruction) != 0 && program_.globals[instruction.subject].per_hit;
  }

  // Whether its answer would be another once the event is over.
  [[nodiscard]] bool asks_event(const Instruction& instruction) const {
    const Op op = instruction.op;
    if (op == Op::context) return static_cast<Context>(instruction.detail) != Context::random;
    if (op == Op::get) return uses_per_hit_global(instruction);
    return reads_memory(instruction) || op == Op::read_register || op == Op::argument || op == Op::stack ||
           (has_effect(op, uses_task | uses_site) && op != Op::signal);
  }

  // Whether it changes something that belongs to the event, or uses memory that only this run has.
  [[nodiscard]] bool stays_with_event(const Instruction& instruction) const {
    return instruction.op == Op::signal || has_effect(instruction.op, uses_c_memory) ||
           (instruction.op != Op::get && uses_per_hit_global(instruction));
  }

  [[nodiscard]] bool is_arithmetic(const Instruction& instruction) const {
    const Op op = instruction.op;
    return is_pure(instruction) && access_of(program_, instruction) == 0 && op != Op::bucket &&
           op != Op::fault_message && op != Op::context;
  }

  // Whether the instruction, or one in a function that it calls, passes the test.
  template <typename Test>
  [[nodiscard]] bool does(const CallGraph& calls, const Instruction& instruction, Test test) const {
    if (instruction.op != Op::call) return test(instruction);
    bool found = false;
    for (const FunctionId id : calls.reachable_from(instruction.subject))
      for_each_instruction(program_.functions[id], [&](const Instruction& each) { found |= test(each); });
    return found;
  }

  // The holder's own output would then come in the middle of this run's.
  [[nodiscard]] bool may_have_printed(const CallGraph& calls) const {
    std::set<BlockId> before{start_};
    for (std::size_t count = 0; std::exchange(count, before.size()) != before.size();) {
      for (BlockId id = 0; id < body_.blocks.size(); ++id)
        for_each_successor(body_.blocks[id], [&](BlockId next) {
          if (before.contains(next)) before.insert(id);
        });
    }
    return std::ranges::any_of(before, [&](BlockId id) {
      return id != start_ && std::ranges::any_of(body_.blocks[id].code, [&](const Instruction& each) {
               return does(calls, each, [](const Instruction& inner) { return inner.op == Op::print; });
             });
    });
  }

  // One reading cannot stand for those of a loop that waits for time to pass.
  [[nodiscard]] bool reads_clock_in_loop() const {
    bool found = false;
    for (const BlockId end : blocks_) {
      for_each_successor(body_.blocks[end], [&](BlockId start) {
        for (BlockId id = start; id <= end; ++id)
          found |= std::ranges::any_of(body_.blocks[id].code, reads_clock);
      });
    }
    return found;
  }

  void drop_needless_arithmetic() {
    std::set<LocalId> needed;
    for (auto each = ahead_.rbegin(); each != ahead_.rend(); ++each) {
      if (!asks_event(**each) && !needed.contains((*each)->result)) {
        *each = nullptr;
        continue;
      }
      for (const Operand operand : (*each)->arguments)
        if (operand.is_local()) needed.insert(operand.value);
    }
    std::erase(ahead_, nullptr);
  }

  // A read that failed ahead of time is a fault only if the script does come to it.
  static void fail_again(Function& copy, BlockId block, std::size_t index, const Instruction& read,
                         LocalId failures, std::int64_t bit) {
    const BlockId rest = split_block(copy, block, index);
    const Fault fault =
        static_cast<Space>(read.subject) == Space::user ? Fault::user_read : Fault::kernel_read;
    const BlockId failing = add_block(
        copy, {{{Op::fail, none, 0, static_cast<std::int64_t>(fault), {read.arguments[0]}, read.position}},
               {},
               copy.blocks[block].on_fault});
    const LocalId has_failed = add_local(copy);
    copy.blocks[block].code.push_back(
        {Op::bit_and, has_failed, 0, 0, {Operand::local(failures), Operand::integer(bit)}});
    copy.blocks[block].end = {Terminator::Kind::branch, Operand::local(has_failed), failing, rest};
  }

  const Program& program_;
  const Function& body_;
  BlockId start_;
  std::vector<LocalId> live_;  // at the start, in rising order
  std::set<BlockId> blocks_;
  std::map<LocalId, int> writes_;
  std::size_t size_ = 0;
  std::vector<const Instruction*> ahead_;  // what asks about the event, and the arithmetic that leads to it
};

// Makes each Op::lock the last instruction of its block.
void end_blocks_at_locks(Function& body) {
  for (BlockId id = 0; id < body.blocks.size(); ++id) {
    const std::vector<Instruction>& code = body.blocks[id].code;
    const auto lock = std::ranges::find(code, Op::lock, &Instruction::op);
    if (lock != code.end()) split_block(body, id, lock - code.begin() + 1);
  }
  order_blocks(body);
}

}  // namespace

bool Postponer::rewrite(Function& body) {
  Program& program = bundle_.program;
  end_blocks_at_locks(body);
  const Function original = body;
  const std::size_t sequels_before = sequels_.size();
  for (BlockId id = 0; id < original.blocks.size(); ++id) {
    const Block& block = original.blocks[id];
    if (block.code.empty() || block.code.back().op != Op::lock) continue;
    Sequel sequel(program, original, block.end.target);
    if (instructions_ + sequel.size() > most_instructions || !sequel.plan()) continue;
    instructions_ += sequel.size();
    const BlockId reading = sequel.write_reading(body, std::ssize(sequels_), program.functions.size());
    auto empty = std::ranges::find(program.strings, "");
    if (empty == program.strings.end()) empty = program.strings.emplace(empty);
    sequels_.push_back(sequel.copy_for_holder({Operand::Kind::string, empty - program.strings.begin()}));
    Instruction& lock = body.blocks[id].code.back();
    lock.op = Op::try_lock;
    lock.result = add_local(body);
    body.blocks[id].end = {Terminator::Kind::branch, Operand::local(lock.result), block.end.target, reading};
  }
  order_blocks(body);
  return sequels_.size() != sequels_before;
}

// The first value that a run keeps says which sequel is its own.
void Postponer::finish() {
  if (sequels_.empty()) return;
  std::vector<Function>& functions = bundle_.program.functions;
  AlikeFunctions merged = merge_alike(bundle_.program, sequels_);
  Function finisher{.name = "postponed runs"};
  const LocalId number = add_local(finisher);
  add_block(finisher, {{{Op::kept, number, 0, 0, {Operand::integer(0)}}}, jump_to(1)});
  for (std::uint32_t index = 0; index < sequels_.size(); ++index) {
    const LocalId is_chosen = add_local(finisher);
    const auto test = static_cast<BlockId>(finisher.blocks.size());
    add_block(finisher, {{{Op::equal, is_chosen, 0, 0, {Operand::local(number), Operand::integer(index)}}},
                         {Terminator::Kind::branch, Operand::local(is_chosen), test + 1, test + 2}});
    const auto& [function, texts] = merged.calls[index];
    add_block(finisher,
              {{{Op::call, none, static_cast<FunctionId>(functions.size() + 1 + function), 0, texts}}});
  }
  add_block(finisher);
  functions.push_back(std::move(finisher));
  std::ranges::move(merged.functions, std::back_inserter(functions));
}

}  // namespace spile::ir
