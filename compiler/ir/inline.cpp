#include "compiler/ir/effects.hpp"
#include "compiler/ir/flow.hpp"
#include "compiler/ir/steps.hpp"

namespace spile::ir {
namespace {

// A real call makes a BPF handler a state machine, which costs more than most callees do. So a small
// caller takes in fairly large callees, and a large one only those no bigger than the call.
constexpr std::size_t tiny_callee = 8;
constexpr std::size_t small_callee = 80;
constexpr std::size_t small_caller = 400;

std::size_t size_of(const Function& function) {
  std::size_t size = 0;
  for (const Block& block : function.blocks) size += block.code.size() + 1;
  return size;
}

class Inliner {
 public:
  explicit Inliner(Program& program) : program_(program) {}

  void inline_into(Function& caller) {
    std::size_t size = size_of(caller);
    for (BlockId id = caller.blocks.size(); id-- > 0;) {
      // Backward, so that each split moves only the code up to the next call.
      for (std::size_t index = caller.blocks[id].code.size(); index-- > 0;) {
        const Instruction& instruction = caller.blocks[id].code[index];
        if (instruction.op != Op::call) continue;
        const Function& callee = program_.functions[instruction.subject];
        const std::size_t added = size_of(callee);
        if (callee.counts_nesting || added > (size < small_caller ? small_callee : tiny_callee)) continue;
        expand(caller, id, index);
        size += added;
      }
    }
  }

 private:
  Operand initial_value(Type type) {
    if (type != Type::string) return Operand::integer(0);
    if (empty_.kind == Operand::Kind::absent) {
      empty_ = {Operand::Kind::string, static_cast<std::int64_t>(program_.strings.size())};
      program_.strings.emplace_back();
    }
    return empty_;
  }

  void expand(Function& caller, BlockId at, std::size_t index) {
    const BlockId after = split_block(caller, at, index + 1);
    const Instruction call = std::move(caller.blocks[at].code.back());
    caller.blocks[at].code.pop_back();
    const Function& callee = program_.functions[call.subject];
    const LocalId first_local = caller.locals.size();
    const BlockId first_block = caller.blocks.size();
    const auto copy = [&](LocalId to, Operand from) {
      return Instruction{Op::copy, to, 0, 0, {from}, call.position};
    };

    caller.locals.insert(caller.locals.end(), callee.locals.begin(), callee.locals.end());
    for (LocalId local = 0; local < callee.locals.size(); ++local) {
      const Operand value =
          local < callee.parameter_count ? call.arguments[local] : initial_value(callee.locals[local].type);
      caller.blocks[at].code.push_back(copy(first_local + local, value));
    }
    caller.blocks[at].end.target = first_block;

    for (Block block : callee.blocks) {
      for_each_successor(block, [&](BlockId& next) { next += first_block; });
      if (block.on_fault == none) block.on_fault = caller.blocks[at].on_fault;
      for_each_operand(block, [&](Operand& operand) {
        if (operand.is_local()) operand.value += first_local;
      });
      for (Instruction& instruction : block.code) {
        if (instruction.result != none) instruction.result += first_local;
        if (call.detail == 0) continue;
        instruction.position = call.position;
        if (instruction.op == Op::call) instruction.detail = call.detail;
      }
      if (block.end.kind == Terminator::Kind::leave) {
        if (call.result != none) {
          const bool given = block.end.value.kind != Operand::Kind::absent;
          block.code.push_back(
              copy(call.result, given ? block.end.value : initial_value(caller.locals[call.result].type)));
        }
        block.end = {Terminator::Kind::jump, {}, after};
      }
      caller.blocks.push_back(std::move(block));
    }
  }

  Program& program_;
  Operand empty_;
};

void drop_unreached_functions(abi::Bundle& bundle) {
  const CallGraph calls(bundle.program);
  std::vector<FunctionId> numbers(bundle.program.functions.size(), none);
  std::vector<Function> kept;
  for (abi::Handler& handler : bundle.handlers) {
    for (const FunctionId id : calls.reachable_from(handler.body)) {
      if (numbers[id] != none) continue;
      numbers[id] = kept.size();
      kept.push_back(std::move(bundle.program.functions[id]));
    }
    handler.body = numbers[handler.body];
  }
  for (Function& function : kept) {
    for_each_instruction(function, [&](Instruction& instruction) {
      if (instruction.op == Op::call) instruction.subject = numbers[instruction.subject];
    });
  }
  bundle.program.functions = std::move(kept);
}

}  // namespace

void inline_calls(abi::Bundle& bundle) {
  Program& program = bundle.program;
  const CallGraph calls(program);
  for (FunctionId id = 0; id < program.functions.size(); ++id) {
    program.functions[id].counts_nesting |= calls.is_recursive(id);
  }
  Inliner inliner(program);
  for (const FunctionId id : calls.callees_first()) {
    inliner.inline_into(program.functions[id]);
    simplify(program.functions[id]);
    reuse_results(program, program.functions[id]);
  }
  drop_unreached_functions(bundle);
}

}  // namespace spile::ir
