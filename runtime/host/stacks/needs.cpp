#include "runtime/host/stacks/needs.hpp"

#include <vector>

#include "platform/bundle/stack_query.hpp"

namespace spile::host {
namespace {

using ir::StackQuery;

void note(const ir::Instruction& query, StackNeeds& needs) {
  const bool is_user = (query.detail & SPILE_STACK_USER) != 0;
  const std::int64_t style = query.detail & SPILE_STYLE_MASK;
  StackNeeds::OfSpace& space = is_user ? needs.user : needs.kernel;
  space.is_used = true;
  space.unwinds |= asks(query, StackQuery::unwind) || asks(query, StackQuery::unwind_java);
  space.languages |= ir::asks_of_language(query);
  space.names |= spile_style_has_names(style) != 0;
  if ((query.detail & SPILE_STACK_TABLES) != 0)
    (spile_style_is_of_source(style) ? space.line_tables : space.name_tables) = true;
  needs.defers |= is_user && asks(query, StackQuery::frames) && (query.detail & SPILE_STACK_TOKEN) != 0;
  needs.drops_glue |= ir::unwinds_kernel(query) && query.arguments[1] != ir::Operand::integer(0);
}

}  // namespace

StackNeeds::StackNeeds(const abi::Bundle& bundle) {
  std::vector<bool> seen(bundle.program.functions.size());
  std::vector<ir::FunctionId> waiting;
  for (const abi::Handler& handler : bundle.handlers) {
    if (handler.placement != abi::Placement::host) waiting.push_back(handler.body);
  }
  while (!waiting.empty()) {
    const ir::FunctionId id = waiting.back();
    waiting.pop_back();
    if (seen[id]) continue;
    seen[id] = true;
    for (const ir::Block& block : bundle.program.functions[id].blocks) {
      for (const ir::Instruction& instruction : block.code) {
        if (instruction.op == ir::Op::call) waiting.push_back(instruction.subject);
        if (instruction.op == ir::Op::stack) note(instruction, *this);
      }
    }
  }
}

}  // namespace spile::host
