#include "compiler/ir/effects.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_set>

#include "platform/bundle/stack_query.hpp"

namespace spile::ir {
namespace {

// A wrong guess only has a timer run in staprun's task, or a read fail on a page that is not resident.
void add_likely_effects(const EmbeddedCode& code, Effects& effects) {
  const auto mentions = [&](const char* word) { return code.text.find(word) != std::string::npos; };
  effects.needs_module = true;
  effects.reads_task |= mentions("current");
  effects.reads_user_memory |=
      mentions("uread") || mentions("uwrite") || mentions("uderef") || mentions("_user");
}

void add_own_effects(const Program& program, const Instruction& instruction, Effects& effects) {
  const std::uint8_t access = access_of(program, instruction);
  if (access != 0 && !program.globals[instruction.subject].per_hit) {
    effects.globals[instruction.subject] |= access;
  }
  switch (instruction.op) {
    case Op::read_register: effects.registers |= 1U << instruction.detail; break;
    case Op::argument: effects.arguments |= 1U << instruction.detail; break;
    case Op::site_string:
    case Op::site_number: effects.reads_site = true; break;
    case Op::store:
      effects.reads_user_memory |= static_cast<Space>(instruction.subject) == Space::user;
      [[fallthrough]];
    case Op::write_register: effects.needs_module = true; break;
    case Op::embedded: add_likely_effects(program.embedded[instruction.subject], effects); break;
    case Op::signal:
    case Op::task_name: effects.reads_task = true; break;
    case Op::read_counter: effects.reads_counter = effects.reads_task = true; break;
    case Op::address: effects.reads_kernel = true; break;
    case Op::stack:
      effects.reads_task |=
          asks(instruction, StackQuery::unwind) || asks(instruction, StackQuery::user_address);
      // So that a function is probed with a kprobe, whose stack starts at the function itself.
      if (unwinds_kernel(instruction)) effects.registers |= 1U << static_cast<int>(Register::ip);
      break;
    case Op::context:
      effects.reads_task |= static_cast<Context>(instruction.detail) <= Context::task;
      effects.reads_kernel |= static_cast<Context>(instruction.detail) == Context::task;
      break;
    case Op::load:
    case Op::load_string:
      effects.reads_kernel |= static_cast<Space>(instruction.subject) == Space::kernel;
      effects.reads_user_memory |= static_cast<Space>(instruction.subject) == Space::user;
      break;
    default: break;
  }
}

void include(Effects& effects, const Effects& other) {
  for (const auto& [global, access] : other.globals) effects.globals[global] |= access;
  effects.registers |= other.registers;
  effects.arguments |= other.arguments;
  effects.reads_task |= other.reads_task;
  effects.needs_module |= other.needs_module;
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
  switch (instruction.op) {
    case Op::find:
    case Op::first:
    case Op::next:
    case Op::key:
    case Op::get:
    case Op::extract:
    case Op::histogram: return reads;
    case Op::erase:
    case Op::clear:
    case Op::sort:
    case Op::set: return writes;
    case Op::accumulate: return adds;
    case Op::expose: return instruction.detail != 0 ? writes : reads;
    // Eviction and Welford's algorithm both depend on the order of the updates.
    case Op::insert: return program.globals[instruction.subject].wraps ? writes : adds;
    case Op::sample: return program.globals[instruction.subject].variance_shift >= 0 ? writes : adds;
    default: return 0;
  }
}

bool may_fault(const Instruction& instruction) {
  switch (instruction.op) {
    case Op::divide:
    case Op::remainder:
    case Op::divide_unsigned:
    case Op::remainder_unsigned:
      return !instruction.arguments[1].is_integer() || instruction.arguments[1].value == 0;
    case Op::set: return instruction.arguments.size() > 1;  // an element's string needs memory
    case Op::insert:
    case Op::call:
    case Op::tick:
    case Op::raise:
    case Op::store:
    case Op::embedded:
    case Op::load:
    case Op::load_string: return true;
    default: return false;
  }
}

bool is_pure(const Instruction& instruction) {
  switch (instruction.op) {
    case Op::print:
    case Op::erase:
    case Op::clear:
    case Op::sort:
    case Op::set:
    case Op::accumulate:
    case Op::sample:
    case Op::exit:
    case Op::signal:
    case Op::write_register:
    case Op::expose:
    case Op::lock: return false;
    case Op::stack: return !asks(instruction, StackQuery::unwind) && !asks(instruction, StackQuery::locate);
    default: return !may_fault(instruction);
  }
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
