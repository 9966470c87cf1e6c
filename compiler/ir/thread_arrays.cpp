// Finds the arrays, such as `start[tid()]`, in which each thread touches only elements of its own.
#include <algorithm>

#include "compiler/ir/effects.hpp"
#include "compiler/ir/flow.hpp"
#include "compiler/ir/steps.hpp"

namespace spile::ir {
namespace {

// What a local holds wherever it is read.
enum class Identity : std::uint8_t { unwritten, pid_tgid, thread_id, task, other };

Identity identity_of(Operand operand, const std::vector<Identity>& locals) {
  return operand.is_local() ? locals[operand.value] : Identity::other;
}

Identity result_of(const Instruction& instruction, const std::vector<Identity>& locals) {
  const std::vector<Operand>& arguments = instruction.arguments;
  if (instruction.op == Op::context) {
    const auto which = static_cast<Context>(instruction.detail);
    if (which == Context::task) return Identity::task;
    if (which == Context::pid_tgid) return Identity::pid_tgid;
  }
  if (instruction.op == Op::copy) return identity_of(arguments[0], locals);
  if (instruction.op == Op::bit_and && identity_of(arguments[0], locals) == Identity::pid_tgid &&
      arguments[1] == Operand::integer(UINT32_MAX)) {
    return Identity::thread_id;
  }
  return Identity::other;
}

std::vector<Identity> identities_in(const Function& function) {
  std::vector<Identity> locals(function.locals.size());
  const Liveness live = liveness_of(function);
  for (const LocalId local : live.at_start[0]) locals[local] = Identity::other;
  for (bool changed = true; changed;) {
    changed = false;
    for_each_instruction(function, [&](const Instruction& instruction) {
      if (instruction.result == none) return;
      Identity& known = locals[instruction.result];
      const Identity written = result_of(instruction, locals);
      if (written == known || known == Identity::other) return;
      known = known == Identity::unwritten ? written : Identity::other;
      changed = true;
    });
  }
  return locals;
}

// Such a table is not counted or ordered exactly, so the script must have asked for neither.
bool may_qualify(const Global& global, const abi::Sharing& sharing, const Limits& limits) {
  return global.is_array() && sharing.kind == abi::Sharing::Kind::kernel && global.type != Type::stats &&
         global.capacity == 0 && !global.wraps && limits.max_map_entries >= Limits{}.max_map_entries &&
         std::count(global.keys.begin(), global.keys.end(), Type::string) == 0;
}

}  // namespace

std::vector<ThreadArray> find_thread_arrays(const abi::Bundle& bundle) {
  const Program& program = bundle.program;
  // By global and key: the identity that every kernel handler puts there.
  std::vector<std::vector<Identity>> keys(program.globals.size());
  for (GlobalId id = 0; id < keys.size(); ++id) {
    if (may_qualify(program.globals[id], bundle.sharing[id], program.limits))
      keys[id].resize(program.globals[id].keys.size());
  }
  const CallGraph calls(program);
  std::vector<bool> in_kernel(program.functions.size());
  for (const abi::Handler& handler : bundle.handlers) {
    if (handler.placement == abi::Placement::host) continue;
    for (const FunctionId id : calls.reachable_from(handler.body)) in_kernel[id] = true;
  }
  for (FunctionId id = 0; id < in_kernel.size(); ++id) {
    std::vector<Identity> locals;
    for_each_instruction(program.functions[id], [&](const Instruction& instruction) {
      if (access_of(program, instruction) == 0) return;
      std::vector<Identity>& known = keys[instruction.subject];
      const Op op = instruction.op;
      if (op == Op::first || op == Op::sort || op == Op::expose || (op == Op::clear && in_kernel[id]))
        known.clear();
      if (known.empty() || !in_kernel[id] || (op != Op::find && op != Op::insert)) return;
      if (locals.empty()) locals = identities_in(program.functions[id]);
      for (std::size_t key = 0; key < known.size(); ++key) {
        const Identity given = identity_of(instruction.arguments[key], locals);
        known[key] = known[key] == Identity::unwritten || known[key] == given ? given : Identity::other;
      }
    });
  }
  std::vector<ThreadArray> found;
  found.reserve(keys.size());
  for (const std::vector<Identity>& known : keys) {
    const auto is_own = [](Identity key) { return key == Identity::thread_id || key == Identity::task; };
    found.push_back(known == std::vector{Identity::thread_id} ? ThreadArray::by_thread_id
                    : std::ranges::any_of(known, is_own)      ? ThreadArray::yes
                                                              : ThreadArray::no);
  }
  return found;
}

}  // namespace spile::ir
