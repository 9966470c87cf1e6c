#include "compiler/lifting/globals.hpp"

namespace spile::lifting {

using ir::Op;

ir::Operand Globals::script_value(ir::Type type, Number value) const {
  return type == ir::Type::string ? code.load_string(value, code.limits().max_string_length - 1)
                                  : value.operand;
}

Code::Operands Globals::cursor(Op lookup, ir::GlobalId global, LLVMValueRef call) const {
  Code::Operands keys;
  for (const ir::Type type : unit.tables.program().globals[global].keys)
    keys.push_back(script_value(type, operand(call, 1 + keys.size())));
  if (keys.empty()) return {};
  return {code.number(lookup, keys, global)};
}

Number Globals::get(LLVMValueRef call) const {
  const ir::GlobalId global = operand(call, 0).known().value();
  const ir::Type type = unit.tables.program().globals[global].type;
  const ir::Operand value = code.value(Op::get, type, cursor(Op::find, global, call), global);
  if (type != ir::Type::string) return {code, value};
  const Number copy = address_of(local(call, code.limits().max_string_length));
  store_string(copy, value);
  return copy;
}

void Globals::set(LLVMValueRef call) const {
  const ir::GlobalId id = operand(call, 0).known().value();
  const ir::Global& global = unit.tables.program().globals[id];
  Code::Operands arguments{script_value(global.type, operand(call, 1 + global.keys.size()))};
  for (const ir::Operand element : cursor(Op::insert, id, call)) arguments.push_back(element);
  code.effect(Op::set, arguments, id);
}

Number Globals::exchange_passing_on(Number does) const {
  std::vector<ir::Global>& globals = unit.tables.program().globals;
  if (unit.passes_on == ir::none) {
    unit.passes_on = globals.size();
    globals.push_back({.name = "__hit_passes_on", .per_hit = true});
  }
  const Number before = code.number(Op::get, {}, unit.passes_on);
  code.effect(Op::set, {does}, unit.passes_on);
  return before;
}

}  // namespace spile::lifting
