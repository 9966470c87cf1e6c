#include "compiler/module/function_writer.hpp"
#include "platform/bundle/storage.hpp"

namespace spile::module {

using ir::Op;

// Cursor 0 needs no test to read: it points at the zeros with which the arena starts.
std::string FunctionWriter::cell_of(const Instruction& instruction) const {
  if (!program_.globals[instruction.subject].is_array()) return plan_.global_ref(instruction.subject);
  return fmt::format("spile_cell({})", of(instruction.arguments.back()));
}

// A scalar holds a string's text, and an element holds its ref.
void FunctionWriter::write_get(const Instruction& instruction) {
  const ir::Global& global = program_.globals[instruction.subject];
  if (global.type == ir::Type::string && !global.is_array()) return give(instruction, cell_of(instruction));
  give(instruction, fmt::format("*spile_integer({})", cell_of(instruction)));
}

void FunctionWriter::write_set(const Instruction& instruction) {
  const ir::Global& global = program_.globals[instruction.subject];
  const std::string value = of(instruction.arguments[0]);
  if (global.type != ir::Type::string) return line("*spile_integer({}) = {};", cell_of(instruction), value);
  if (!global.is_array()) return line("spile_string_copy({}, {});", cell_of(instruction), value);
  raise_if(fmt::format("spile_table_set_string({}, {}, {})", plan_.global_ref(instruction.subject),
                       of(instruction.arguments[1]), value),
           ir::Fault::out_of_memory, instruction);
}

void FunctionWriter::write_clear(const Instruction& instruction) {
  const ir::Global& global = program_.globals[instruction.subject];
  const std::string ref = plan_.global_ref(instruction.subject);
  if (global.is_array()) return line("spile_table_clear({});", ref);
  if (global.type != ir::Type::stats) return line("*spile_integer({}) = 0;", ref);
  line("spile_fill_words({}, 0, {});", ref,
       plan_.arena.storage(instruction.subject).cell_size / abi::word_size);
}

void FunctionWriter::write_key(const Instruction& instruction) {
  const ir::GlobalId id = instruction.subject;
  const auto [place, mode] =
      layout::key_field(program_.globals[id], plan_.arena.storage(id), instruction.detail);
  give(instruction,
       fmt::format("spile_element_field({}, {}, {:#x})", of(instruction.arguments[0]), place, mode));
}

void FunctionWriter::write_sort(const Instruction& instruction) {
  const ir::GlobalId id = instruction.subject;
  const auto [place, mode] = layout::sort_field(program_.globals[id], plan_.arena.storage(id), instruction);
  raise_if(fmt::format("spile_table_sort({}, {}, {:#x})", plan_.global_ref(id), place, mode),
           ir::Fault::action_limit, instruction);
}

void FunctionWriter::write_lookup(const Instruction& instruction) {
  const ir::Global& global = program_.globals[instruction.subject];
  for (const ir::Operand key : layout::keys_that_may_be_cut(program_, function_, instruction)) {
    line("if ({} == {}) __sync_fetch_and_add(spile_near_integer({}), 1);", length_of(key),
         program_.limits.max_string_length - 1, plan_.arena.full_keys(instruction.subject));
  }
  line("place = run->slot + SPILE_KEY;");
  pack(instruction.arguments);
  line("place = spile_{}({}, run->slot + SPILE_KEY, place);", instruction.op == Op::find ? "find" : "insert",
       plan_.global_ref(instruction.subject));
  if (instruction.op == Op::insert) {
    raise_if("place == SPILE_HEAP_FULL", ir::Fault::out_of_memory, instruction);
    raise_if("place == SPILE_TABLE_FULL", global.overflow_fault(), instruction, global.capacity);
  }
  give(instruction, "place");
}

void FunctionWriter::write_lock(const Instruction& instruction) {
  if (plan_.run_alone.contains(id_)) return line("// No other handler is running.");
  std::string lock = std::to_string(plan_.arena.lock(instruction.subject));
  if (!instruction.arguments.empty())
    lock += fmt::format(" + (spile_word){} % SPILE_THREAD_LOCKS * SPILE_CACHE_LINE",
                        of(instruction.arguments[0]));
  line("if (!spile_try_lock(run, {})) return SPILE_SKIPPED;", lock);
}

}  // namespace spile::module
