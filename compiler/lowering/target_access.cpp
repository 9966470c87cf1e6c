// Expressions that read the probed program. compiler/target writes most of their code.
#include <fmt/core.h>

#include <utility>

#include "compiler/debuginfo/catalog.hpp"
#include "compiler/lowering/procedure.hpp"
#include "compiler/target/walker.hpp"
#include "platform/bundle/stack_query.hpp"

namespace spile::lowering {

using ir::Op;
using ir::Type;
using syntax::ExpressionKind;

Operand ProcedureLowering::target_value(const Expression& node) {
  switch (node.kind) {
    case ExpressionKind::constant:
    case ExpressionKind::enum_value: {
      const auto constant = site_.values.constant(node, place());
      if (const auto* error = std::get_if<target::Error>(&constant))
        return unresolved(node, node.location, *error);
      return Operand::integer(std::get<std::int64_t>(constant));
    }
    case ExpressionKind::enum_name: {
      const auto type = site_.values.enumeration(node, place());
      if (const auto* error = std::get_if<target::Error>(&type))
        return unresolved(node, node.location, *error);
      const Operand number = value(node.operands[0]);
      const target::Result name = target::emit_enumerator_name(*std::get<0>(type), number, builder_);
      return name.error ? unresolved(node, node.location, *name.error) : name.value;
    }
    case ExpressionKind::perf_counter: return read_counter(node);
    case ExpressionKind::kernel_register:
    case ExpressionKind::user_register: return read_register(node);
    case ExpressionKind::kernel_deref:
    case ExpressionKind::user_deref: {
      const std::int64_t size = node.operands[0].number;
      if (size != 1 && size != 2 && size != 4 && size != 8) {
        unit_.inputs().diagnostics.error("bad-load-size", node.operands[0].location,
                                         "the size must be 1, 2, 4 or 8");
      }
      const Operand address = value(node.operands[1]);
      const ir::Space space = node.kind == ExpressionKind::user_deref ? ir::Space::user : ir::Space::kernel;
      at(node.location);
      return builder_.value(Op::load, Type::integer, {address}, static_cast<std::uint32_t>(space), size);
    }
    default: return access(node);
  }
}

Operand ProcedureLowering::read_register(const Expression& node) {
  const std::int64_t number = node.operands[0].number;
  const Arch& arch = unit_.inputs().catalog.kernel().arch();
  if (number < 0 || number >= std::ssize(arch.native.dwarf_registers)) {
    return unresolved(node, node.operands[0].location,
                      {fmt::format("{} has no DWARF register {}", arch.name, number)});
  }
  const bool is_user = node.kind == ExpressionKind::user_register;
  const Operand has_registers =
      builder_.value(Op::stack, Type::integer, {}, static_cast<std::uint32_t>(ir::StackQuery::site_is),
                     is_user ? ir::sites_with_user_registers : ir::sites_with_registers);
  at(node.location);
  fault_if(builder_.binary(Op::equal, has_registers, Operand::integer(0)),
           is_user ? "@uregister needs a probe on a user program or a system call"
                   : "cannot access CPU registers in this context");
  return builder_.value(Op::read_register, Type::integer, {}, 0,
                        static_cast<std::int64_t>(arch.native.dwarf_registers[number]));
}

Operand ProcedureLowering::read_counter(const Expression& node) {
  const std::string& name = node.operands[0].text;
  const std::optional<std::uint32_t> number = semantics::counter_number(unit_.script(), name);
  if (!number) {
    return unresolved(node, node.operands[0].location,
                      {fmt::format("no probe perf.*.counter(\"{}\") defines this counter", name)});
  }
  at(node.location);
  const Operand count = builder_.value(Op::read_counter, Type::integer, {}, *number);
  target::emit_if(builder_, builder_.binary(Op::less, count, Operand::integer(0)), [&] {
    target::emit_raise(builder_, fmt::format("the perf counter '{}' does not count this thread", name));
  });
  return count;
}

Operand ProcedureLowering::access(const Expression& node, Operand assigned) {
  if (const std::string* text = site_.values.site_string(node, place())) {
    // Asking the site at run time lets sites with different names share a handler.
    if (site_.at_entry || *text != site_.values.site(place())->site.function) return unit_.string(*text);
    return builder_.value(Op::site_string, Type::string, {}, 0,
                          static_cast<std::int64_t>(ir::SiteString::function));
  }

  const semantics::AccessPath path = semantics::path_of(node);
  const Expression& root = *path.root;
  const std::size_t errors_before = unit_.inputs().diagnostics.error_count();
  Operand pointer;
  if (root.kind == ExpressionKind::cast) pointer = copy(value(root.operands[0]));
  if (semantics::is_computed_root(root)) pointer = copy(value(root));
  if (unit_.inputs().diagnostics.error_count() > errors_before) return zero(semantics::access_type(node));

  auto described = site_.values.describe(path, place());
  if (const auto* error = std::get_if<target::Error>(&described))
    return unresolved(node, root.location, *error);
  auto& access = std::get<target::Access>(described);
  access.assigned = assigned;
  if (auto* cast = std::get_if<target::Cast>(&access.root)) cast->pointer = pointer;
  if (auto* typed = std::get_if<target::Typed>(&access.root)) typed->pointer = pointer;
  for (std::size_t n = 0; n < path.steps.size(); ++n) {
    if (path.steps[n]->kind != ExpressionKind::subscript) continue;
    const Operand index = value(path.steps[n]->operands[1]);
    access.steps[n].index = index.is_local() ? copy(index) : index;
  }

  target::Context context = site_.values.context(place());
  context.entry_values = &site_.entry_registers;
  const auto emit = [&] {
    target::Result result = target::emit(context, access, builder_);
    if (!result.error && result.type != semantics::access_type(node))
      result.error = {
          "this is a string at some of the probe's sites and not at others; add '$' to make it text"};
    if (!result.error) return result.value;
    const std::optional<std::size_t> step = result.error->step;
    return unresolved(node, step && *step < path.steps.size() ? path.steps[*step]->location : root.location,
                      *result.error);
  };
  at(root.location);
  if (!unit_.inputs().options.skip_bad_variables) return emit();

  const Operand result = copy(zero(semantics::access_type(node)));
  const ir::BlockId after = builder_.add_block();
  const ir::BlockId outer = std::exchange(builder_.on_fault, after);
  continue_at(builder_.add_block());
  builder_.assign(result.value, emit());
  builder_.on_fault = outer;
  continue_at(after);
  return result;
}

Operand ProcedureLowering::unresolved(const Expression& node, Location location, const target::Error& error) {
  std::vector<source::Note> notes;
  std::string nearest;
  for (std::size_t n = 0; n < std::min(error.candidates.size(), unit_.inputs().options.shown_alternatives);
       ++n) {
    nearest += (n == 0 ? "" : ", ") + error.candidates[n];
  }
  if (!nearest.empty()) notes.push_back({{}, "alternatives: " + nearest});
  if (const probes::Match* site = site_.values.site(place())) notes.push_back({{}, "at " + site->site.point});

  source::Diagnostics& diagnostics = unit_.inputs().diagnostics;
  if (unit_.inputs().options.skip_bad_variables) {
    diagnostics.warning("skipped-variable", location, error.message + "; using 0 instead", std::move(notes));
  } else {
    diagnostics.error("unresolved-variable", location, error.message, std::move(notes));
  }
  return zero(node.kind == ExpressionKind::enum_name ? Type::string : semantics::access_type(node));
}

}  // namespace spile::lowering
