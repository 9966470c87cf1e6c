#include "compiler/bpf/locals.hpp"

namespace spile::bpf {

void Locals::start_block(const FunctionPlan& function) {
  function_ = &function;
  in_registers_.clear();
  trails.start_block(function);
}

bool Locals::is_string(ir::Operand operand) const {
  return ir::type_of(function_->code, operand) == ir::Type::string;
}

std::size_t Locals::max_length(ir::Operand string) const {
  return layout::max_length(program, function_->code, string);
}

Value Locals::integer(ir::Operand operand) const {
  if (!operand.is_local()) return code.word(operand.value);
  const std::uint32_t place = function_->places[operand.value];
  return place == FunctionPlan::in_register ? in_registers_.at(operand.value) : slot_.get(place);
}

Value Locals::string(ir::Operand operand) const {
  if (operand.is_local()) return slot_.ref(function_->places[operand.value]);
  return code.word(arena.string(is_string(operand) ? program.strings[operand.value] : ""));
}

Value Locals::either(ir::Operand operand) const {
  return is_string(operand) ? string(operand) : integer(operand);
}

void Locals::assign(ir::LocalId local, Value value) {
  if (local == ir::none) return;
  const std::uint32_t place = function_->places[local];
  if (place == FunctionPlan::in_register) {
    in_registers_[local] = value;
  } else if (is_string(ir::Operand::local(local))) {
    code.call(Routine::string_copy, {slot_.ref(place), value});
  } else {
    slot_.set(place, value);
  }
}

bool Locals::is_short_string(ir::Operand operand) const {
  return plan.takes_shortcuts && max_length(operand) < 2 * word_size;
}

Value Locals::string_word(ir::Operand string, std::uint32_t index) const {
  if (string.is_local()) return slot_.get(function_->places[string.value] + index * word_size);
  std::uint64_t word = 0;
  if (index * word_size < max_length(string))
    program.strings[string.value].copy(reinterpret_cast<char*>(&word), word_size, index * word_size);
  return code.word(word);
}

Value Locals::copy_short_string(ir::Operand source, Value pointer, std::uint32_t offset) {
  const Value first = string_word(source, 0);
  code.store(first, pointer, offset);
  if (max_length(source) < word_size) return code.word(word_size);
  code.store(string_word(source, 1), pointer, offset + word_size);
  return (one_unless_nul(last_byte_of(first)) << word_shift) + word_size;
}

Value Locals::pack(const std::vector<ir::Operand>& values, Value pointer, std::uint32_t offset,
                   const std::function<Value()>& start) {
  std::uint32_t integers = 0;
  for (const ir::Operand value : values) {
    if (is_string(value)) continue;
    code.store(integer(value), pointer, offset + integers);
    integers += word_size;
  }
  Value size = code.word(integers);
  bool size_is_proven = true;  // to the verifier, which knows nothing of what a routine gives
  for (const ir::Operand value : values) {
    if (!is_string(value)) continue;
    size_is_proven &= is_short_string(value);
    size = size + (size_is_proven ? copy_short_string(value, code.offset(pointer, size), offset)
                                  : code.call(Routine::string_copy, {start() + size, string(value)}));
  }
  return size;
}

}  // namespace spile::bpf
