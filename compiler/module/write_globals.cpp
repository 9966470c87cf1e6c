#include "compiler/module/function_writer.hpp"
#include "platform/bundle/storage.hpp"

namespace spile::module {

using ir::Op;

void FunctionWriter::write_global_access(const Instruction& instruction) {
  if (instruction.op == Op::expose) return line("// Embedded C uses a global.");
  if (program_.globals[instruction.subject].is_array()) return write_array_access(instruction);
  write_cell_access(instruction, plan_.global_ref(instruction.subject));
}

// Cursor 0 needs no test to read: it points at the zeros with which the arena starts.
void FunctionWriter::write_array_access(const Instruction& instruction) {
  const ir::Global& global = program_.globals[instruction.subject];
  const std::string table = plan_.global_ref(instruction.subject);
  const std::string cursor = instruction.arguments.empty() ? "" : of(instruction.arguments.back());
  switch (instruction.op) {
    case Op::find:
    case Op::insert: return write_lookup(instruction);
    case Op::erase: return line("spile_table_erase({}, {});", table, cursor);
    case Op::clear: return line("spile_table_clear({});", table);
    case Op::first: return give(instruction, fmt::format("spile_first({})", table));
    case Op::next: return give(instruction, fmt::format("spile_next({})", cursor));
    case Op::key: {
      const bpf::ElementField key = bpf::key_field(global, instruction.detail);
      return give(instruction,
                  fmt::format("spile_element_field({}, {}, {:#x})", cursor, key.place, key.mode));
    }
    case Op::sort: {
      const bpf::ElementField by = bpf::sort_field(global, instruction);
      return raise_if(fmt::format("spile_table_sort({}, {}, {:#x})", table, by.place, by.mode),
                      ir::Fault::action_limit, instruction);
    }
    default: break;
  }
  const std::string cell = fmt::format("spile_cell({})", cursor);
  if (global.type != ir::Type::string) return write_cell_access(instruction, cell);
  if (instruction.op == Op::get) return give(instruction, fmt::format("*spile_integer({})", cell));
  raise_if(fmt::format("spile_table_set_string({}, {}, {})", table, cursor, of(instruction.arguments[0])),
           ir::Fault::out_of_memory, instruction);
}

void FunctionWriter::write_cell_access(const Instruction& instruction, const std::string& cell) {
  const ir::Type type = program_.globals[instruction.subject].type;
  if (type == ir::Type::stats) return write_stats_access(instruction, cell);
  const std::string pointer = fmt::format("spile_integer({})", cell);
  if (instruction.op == Op::get) return give(instruction, type == ir::Type::string ? cell : "*" + pointer);
  if (instruction.op == Op::clear) return line("*{} = 0;", pointer);
  const std::string value = of(instruction.arguments[0]);
  if (type == ir::Type::string) return line("spile_string_copy({}, {});", cell, value);
  if (instruction.op == Op::set) return line("*{} = {};", pointer, value);
  line("__sync_fetch_and_add({}, {});", pointer, value);
}

void FunctionWriter::write_stats_access(const Instruction& instruction, const std::string& cell) {
  const ir::Global& global = program_.globals[instruction.subject];
  if (instruction.op == Op::sample) {
    line("spile_sample({}, {}, {});", cell, of(instruction.arguments[0]),
         plan_.layout.stats_plan(instruction.subject));
  } else if (instruction.op == Op::extract) {
    give(instruction,
         fmt::format("spile_extract({}, {}, {})", cell, instruction.detail, bpf::variance_shift(global)));
  } else if (instruction.op == Op::histogram) {
    give(instruction, fmt::format("{0} == spile_cell(0) ? 0 : {0} + {1}", cell,
                                  abi::stats_plan(global).words * abi::word_size));
  } else {
    line("spile_fill_words({}, 0, {});", cell, abi::cell_size(global) / abi::word_size);
  }
}

void FunctionWriter::write_lookup(const Instruction& instruction) {
  const ir::Global& global = program_.globals[instruction.subject];
  line("place = run->slot + SPILE_KEY;");
  pack(instruction.arguments);
  line("place = spile_{}({}, run->slot + SPILE_KEY, place);", instruction.op == Op::find ? "find" : "insert",
       plan_.global_ref(instruction.subject));
  if (instruction.op == Op::insert) {
    raise_if("place == SPILE_HEAP_FULL", ir::Fault::out_of_memory, instruction);
    raise_if("place == SPILE_TABLE_FULL",
             global.capacity != 0 ? ir::Fault::sized_array_overflow : ir::Fault::array_overflow, instruction,
             global.capacity);
  }
  give(instruction, "place");
}

void FunctionWriter::write_lock(const Instruction& instruction) {
  if (plan_.run_alone.contains(id_)) return line("// No other handler is running.");
  std::string lock = std::to_string(plan_.layout.lock(instruction.subject));
  if (!instruction.arguments.empty())
    lock += fmt::format(" + (spile_word){} % SPILE_THREAD_LOCKS * SPILE_CACHE_LINE",
                        of(instruction.arguments[0]));
  line("if (!spile_try_lock(run, {})) return SPILE_SKIPPED;", lock);
}

}  // namespace spile::module
