#include "compiler/bpf/trails.hpp"

#include <algorithm>
#include <utility>

namespace spile::bpf {
namespace {

using ir::Op;

std::optional<std::uint32_t> argument_read_by(const ir::Instruction& instruction,
                                              std::optional<abi::Form> form) {
  if (instruction.op == Op::argument && form == abi::Form::arguments) return instruction.detail;
  if (instruction.op != Op::read_register || form != abi::Form::trampoline) return std::nullopt;
  const auto* found =
      std::ranges::find(ir::argument_registers, static_cast<ir::Register>(instruction.detail));
  if (found == ir::argument_registers.end()) return std::nullopt;
  return found - ir::argument_registers.begin();
}

}  // namespace

abi::MemberPath Trail::path_for(std::uint32_t size) const {
  abi::MemberPath longer{path.root, path.offsets, size};
  longer.offsets.push_back(offset);
  return longer;
}

void Trails::start_block(const FunctionPlan& function) {
  if (std::exchange(function_, &function) != &function) trails_.clear();
  std::erase_if(trails_, [](const auto& entry) { return !entry.second.path.offsets.empty(); });
  for (auto& [local, trail] : trails_) trail.pointer = {};
}

void Trails::follow(const ir::Instruction& instruction, std::optional<abi::Form> form) {
  if (const auto argument = argument_read_by(instruction, form))
    return add(instruction.result, {{*argument}});
  const bool adds = instruction.op == Op::add && instruction.arguments[1].is_integer();
  const Trail* known = adds || instruction.op == Op::copy ? to(instruction.arguments[0]) : nullptr;
  const std::int64_t distance = adds ? instruction.arguments[1].value : 0;
  // An instruction's offset has 16 bits.
  if (known != nullptr && distance >= 0 && distance < INT16_MAX / 2 - known->offset)
    add(instruction.result, {known->path, known->offset + distance, known->pointer});
}

void Trails::add(ir::LocalId local, Trail trail) {
  if (local != ir::none && function_->has_one_value[local]) trails_[local] = std::move(trail);
}

const Trail* Trails::to(ir::Operand address) const {
  const auto found = address.is_local() ? trails_.find(address.value) : trails_.end();
  return found != trails_.end() ? &found->second : nullptr;
}

}  // namespace spile::bpf
