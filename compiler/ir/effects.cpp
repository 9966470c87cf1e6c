#include "compiler/ir/effects.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_set>

#include "platform/bundle/stack_query.hpp"

namespace spile::ir {
namespace {

bool describes_task(Context which) {
  switch (which) {
    case Context::pid_tgid:
    case Context::uid_gid:
    case Context::cpu:
    case Context::task: return true;
    case Context::monotonic_ns:
    case Context::wall_clock_ns:
    case Context::random:
    case Context::target_pid:
    case Context::staprun_pid:
    case Context::online_cpus:
    case Context::page_size:
    case Context::any_task:
    case Context::timezone_offset: break;
  }
  return false;
}

void add_own_effects(const Program& program, const Instruction& instruction, Effects& effects) {
  const Op op = instruction.op;
  const Subject subject = operation(op).subject;
  const std::uint8_t access = access_of(program, instruction);
  if (access != 0 && !program.globals[instruction.subject].per_hit) {
    effects.globals[instruction.subject] |= access;
  }
  effects.reads_task |= has_effect(op, uses_task);
  effects.reads_site |= has_effect(op, uses_site);
  effects.runs_only_in_kernel |= has_effect(op, only_in_module | uses_c_memory);
  effects.reads_counter |= subject == Subject::a_counter;
  effects.reads_kernel |= subject == Subject::an_address;
  if (subject == Subject::a_space) {
    const bool is_user = static_cast<Space>(instruction.subject) == Space::user;
    (is_user ? effects.reads_user_memory : effects.reads_kernel) = true;
    // C that walks the kernel's lists counts on RCU, which staprun cannot hold.
    effects.runs_only_in_kernel |= static_cast<Space>(instruction.subject) == Space::either;
  }
  if (subject == Subject::embedded_c) {
    effects.reads_task |= program.embedded[instruction.subject].reads_task;
    effects.reads_user_memory |= program.embedded[instruction.subject].uses_user_memory;
  }
  if (op == Op::read_register) effects.registers |= register_bit(static_cast<Register>(instruction.detail));
  if (op == Op::argument) effects.arguments |= 1U << instruction.detail;
  if (op == Op::context) {
    const auto which = static_cast<Context>(instruction.detail);
    effects.reads_task |= describes_task(which);
    effects.reads_kernel |= which == Context::task || which == Context::any_task;
  }
  effects.reads_task |= asks(instruction, StackQuery::unwind) ||
                        asks(instruction, StackQuery::user_address) || asks_of_language(instruction);
  // Asking for this register gets the function a kprobe, whose stack starts at the function itself.
  if (unwinds_kernel(instruction)) effects.registers |= register_bit(Register::pc);
}

void include(Effects& effects, const Effects& other) {
  for (const auto& [global, access] : other.globals) effects.globals[global] |= access;
  effects.registers |= other.registers;
  effects.arguments |= other.arguments;
  effects.reads_task |= other.reads_task;
  effects.runs_only_in_kernel |= other.runs_only_in_kernel;
  effects.reads_site |= other.reads_site;
  effects.reads_counter |= other.reads_counter;
  effects.reads_kernel |= other.reads_kernel;
  effects.reads_user_memory |= other.reads_user_memory;
}

std::vector<FunctionId> post_order(const std::vector<std::vector<FunctionId>>& callees,
                                   const std::vector<FunctionId>& roots) {
  std::vector<FunctionId> order;
  std::unordered_set<FunctionId> seen;
  std::vector<std::pair<FunctionId, std::size_t>> path;
  for (const FunctionId root : roots) {
    if (seen.insert(root).second) path.emplace_back(root, 0);
    while (!path.empty()) {
      auto& [function, next] = path.back();
      if (next == callees[function].size()) {
        order.push_back(function);
        path.pop_back();
      } else if (const FunctionId callee = callees[function][next++]; seen.insert(callee).second) {
        path.emplace_back(callee, 0);
      }
    }
  }
  return order;
}

}  // namespace

std::uint8_t access_of(const Program& program, const Instruction& instruction) {
  const Op op = instruction.op;
  if (has_effect(op, writes_global) || (op == Op::expose && instruction.detail != 0)) return writes;
  if (has_effect(op, reads_global)) return reads;
  if (!has_effect(op, adds_to_global)) return 0;
  // Eviction depends on the order of the updates, and the sums behind a variance are too wide to add
  // atomically.
  const Global& global = program.globals[instruction.subject];
  const bool is_ordered = op == Op::insert ? global.wraps : global.keeps(Statistic::variance);
  return is_ordered ? writes : adds;
}

bool may_fault(const Instruction& instruction) {
  const std::vector<Operand>& arguments = instruction.arguments;
  if (has_effect(instruction.op, divides)) return !arguments[1].is_integer() || arguments[1].value == 0;
  // A string that is stored in an element needs memory.
  return has_effect(instruction.op, faults) || (instruction.op == Op::set && arguments.size() > 1);
}

bool is_pure(const Instruction& instruction) {
  return !has_effect(instruction.op, acts | adds_to_global | writes_global) && !may_fault(instruction) &&
         !asks(instruction, StackQuery::unwind) && !asks(instruction, StackQuery::locate) &&
         !asks_of_language(instruction);
}

CallGraph::CallGraph(const Program& program) {
  for (const Function& function : program.functions) {
    std::vector<FunctionId>& callees = callees_.emplace_back();
    for_each_instruction(function, [&](const Instruction& instruction) {
      if (instruction.op == Op::call) callees.push_back(instruction.subject);
    });
    std::sort(callees.begin(), callees.end());
    callees.erase(std::unique(callees.begin(), callees.end()), callees.end());
  }
}

std::vector<FunctionId> CallGraph::reachable_from(FunctionId root) const {
  std::vector<FunctionId> order = post_order(callees_, {root});
  std::reverse(order.begin(), order.end());
  return order;
}

std::vector<FunctionId> CallGraph::callees_first() const {
  std::vector<FunctionId> all(callees_.size());
  std::iota(all.begin(), all.end(), 0);
  return post_order(callees_, all);
}

bool CallGraph::is_recursive(FunctionId function) const { return reaches(function, function); }

bool CallGraph::reaches(FunctionId from, FunctionId to) const {
  const std::vector<FunctionId> reached = post_order(callees_, callees_[from]);
  return std::find(reached.begin(), reached.end(), to) != reached.end();
}

std::vector<Effects> effects_of(const Program& program) {
  std::vector<Effects> own(program.functions.size());
  for (FunctionId id = 0; id < own.size(); ++id) {
    for_each_instruction(program.functions[id], [&](const Instruction& instruction) {
      add_own_effects(program, instruction, own[id]);
    });
  }
  const CallGraph calls(program);
  std::vector<Effects> all(own.size());
  for (FunctionId id = 0; id < own.size(); ++id) {
    for (const FunctionId reached : calls.reachable_from(id)) include(all[id], own[reached]);
  }
  return all;
}

}  // namespace spile::ir
