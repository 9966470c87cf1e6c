#include "compiler/module/function_writer.hpp"
#include "platform/bundle/stack_query.hpp"

namespace spile::module {

void FunctionWriter::write_stack_query(const Instruction& instruction) {
  using ir::StackQuery;
  const auto argument = [&](std::size_t index) { return of(instruction.arguments[index]); };
  const std::string work = fmt::format("run->slot + {}", plan_.stack_work);
  const auto write_text = [&](const char* routine) {
    if (instruction.result == ir::none) return;
    const ir::Operand result = ir::Operand::local(instruction.result);
    const bool overlaps = instruction.arguments[0] == result;
    const std::string buffer = overlaps ? "run->slot + SPILE_SPARE" : of(result);
    line("{}({}, {}, {}, {}, {});", routine, work, instruction.detail, buffer,
         layout::max_length(program_, function_, result), argument(0));
    if (overlaps) give(instruction, buffer);
  };
  const auto ask = [&](const char* routine) {
    line("outcome = {}({});", routine, work);
    give(instruction, "outcome");
  };
  switch (static_cast<StackQuery>(instruction.subject)) {
    case StackQuery::unwind:
      if (ir::unwinds_kernel(instruction))
        return line("spile_unwind_kernel(run, {}, {}, {}, {});", work, argument(0), argument(1), argument(2));
      return line("spile_unwind_user({}, {}, {}, {});", work, argument(0), argument(1), argument(2));
    case StackQuery::frames:
      return write_text(ir::asks_of_language(instruction) ? "spile_write_mixed" : "spile_write_frames");
    case StackQuery::name: return write_text("spile_write_name");
    case StackQuery::names: return write_text("spile_write_names");
    case StackQuery::frame:
      return give(instruction, fmt::format("spile_frame({}, {}, {})", work, instruction.detail, argument(0)));
    case StackQuery::user_address: return give(instruction, "spile_user_address()");
    case StackQuery::locate:
      line("outcome = spile_locate({}, {});", work, argument(0));
      return give(instruction, "outcome");
    case StackQuery::find_runtime: return ask("spile_find_runtime");
    case StackQuery::python_frame: return ask("spile_python_frame");
    case StackQuery::unwind_python: return ask("spile_unwind_python");
    case StackQuery::unwind_java: return ask("spile_unwind_java");
    case StackQuery::goroutine: return ask("spile_goroutine");
    case StackQuery::site_is: return;
  }
}

}  // namespace spile::module
