#include "compiler/target/entry_values.hpp"

#include <algorithm>

#include "compiler/target/walker.hpp"

namespace spile::target {
namespace {

using ir::Op;
using ir::Operand;

// Nothing erases an element when its call returns, so the array wraps and the oldest go.
ir::GlobalId saved_registers(ir::Program& program) {
  constexpr const char* name = "__entry_registers";
  const auto known = std::find_if(program.globals.begin(), program.globals.end(),
                                  [](const ir::Global& global) { return global.name == name; });
  if (known != program.globals.end()) return known - program.globals.begin();
  program.globals.push_back({.name = name, .keys = std::vector(3, ir::Type::integer), .wraps = true});
  return program.globals.size() - 1;
}

Operand read_register(ir::Builder& builder, ir::Register name) {
  return builder.value(Op::read_register, ir::Type::integer, {}, 0, static_cast<std::int64_t>(name));
}

std::vector<Operand> keys(ir::Builder& builder, Operand frame, ir::Register name) {
  return {
      builder.value(Op::context, ir::Type::integer, {}, 0, static_cast<std::int64_t>(ir::Context::pid_tgid)),
      frame, Operand::integer(static_cast<std::int64_t>(name))};
}

}  // namespace

void EntryValues::emit_saving(const Arch& arch, ir::Builder& builder) const {
  const ir::GlobalId array = saved_registers(builder.tables().program());
  const Operand frame = builder.binary(Op::add, read_register(builder, ir::Register::sp),
                                       Operand::integer(arch.native.bytes_pushed_by_call));
  for (const ir::Register name : registers_) {
    const Operand cursor = builder.value(Op::insert, ir::Type::integer, keys(builder, frame, name), array);
    builder.effect(Op::set, {read_register(builder, name), cursor}, array);
  }
}

Operand EntryValues::emit_read(ir::Register name, Operand frame, ir::Builder& builder) {
  registers_.insert(name);
  const ir::GlobalId array = saved_registers(builder.tables().program());
  const Operand cursor = builder.value(Op::find, ir::Type::integer, keys(builder, frame, name), array);
  emit_if(
      builder, cursor, [] {},
      [&] {
        emit_raise(builder, "this value was known only when the function was entered, before tracing began");
      });
  return builder.value(Op::get, ir::Type::integer, {cursor}, array);
}

}  // namespace spile::target
