#include <array>
#include <stdexcept>
#include <utility>

#include "compiler/module/c_text.hpp"
#include "compiler/module/function_writer.hpp"
#include "platform/arch/arch.hpp"

namespace spile::module {
namespace {

using ir::Op;

const char* context_value(ir::Context which) {
  switch (which) {
    case ir::Context::pid_tgid: return "spile_pid_tgid()";
    case ir::Context::uid_gid: return "spile_uid_gid()";
    case ir::Context::cpu: return "spile_cpu()";
    case ir::Context::any_task:
    case ir::Context::task: return "spile_task()";
    case ir::Context::monotonic_ns: return "spile_monotonic_ns()";
    case ir::Context::wall_clock_ns: return "spile_monotonic_ns() + spile_arena.wall_clock_offset";
    case ir::Context::random: return "spile_random()";
    case ir::Context::target_pid: return "spile_arena.target_pid";
    case ir::Context::staprun_pid: return "spile_arena.staprun_pid";
    case ir::Context::online_cpus: return "spile_arena.online_cpus";
    case ir::Context::page_size: return "spile_page_size()";
    case ir::Context::timezone_offset: break;
  }
  return "spile_arena.timezone_offset";
}

}  // namespace

void FunctionWriter::write(const Instruction& instruction) {
  const auto calculate = [&](const char* pattern) { write_arithmetic(instruction, pattern); };
  const auto argument = [&](std::size_t index) { return of(instruction.arguments[index]); };
  const auto global = [&] { return plan_.global_ref(instruction.subject); };
  const std::int64_t detail = instruction.detail;
  switch (instruction.op) {
    case Op::copy: return give(instruction, argument(0));
    case Op::select:
      return give(instruction, fmt::format("{} ? {} : {}", argument(0), argument(1), argument(2)));
    case Op::add: return calculate("{} + {}");
    case Op::subtract: return calculate("{} - {}");
    case Op::multiply: return calculate("{} * {}");
    case Op::divide: return calculate("spile_quotient({}, {})");
    case Op::remainder: return calculate("spile_remainder({}, {})");
    case Op::divide_unsigned: return calculate("(spile_word){} / {}");
    case Op::remainder_unsigned: return calculate("(spile_word){} % {}");
    case Op::shift_left: return calculate("(spile_word){} << ({} & 63)");
    case Op::shift_right: return calculate("{} >> ({} & 63)");
    case Op::shift_right_unsigned: return calculate("(spile_word){} >> ({} & 63)");
    case Op::bit_and: return calculate("{} & {}");
    case Op::bit_or: return calculate("{} | {}");
    case Op::bit_xor: return calculate("{} ^ {}");
    case Op::less_unsigned: return calculate("(spile_word){} < (spile_word){}");
    case Op::equal: return calculate("{} == {}");
    case Op::not_equal: return calculate("{} != {}");
    case Op::less: return calculate("{} < {}");
    case Op::less_equal: return calculate("{} <= {}");

    case Op::byte_at: return calculate("spile_string_byte({}, {})");
    case Op::concatenate: return write_concatenate(instruction);
    case Op::length: return give(instruction, length_of(instruction.arguments[0]));
    case Op::substring:
      return build_string(instruction, [&] {
        line("spile_put_substring(spile_writer(run), {}, {}, {});", argument(0), argument(1), argument(2));
      });
    case Op::format: return write_format(instruction);
    case Op::print: return write_print(instruction);

    case Op::find:
    case Op::insert: return write_lookup(instruction);
    case Op::erase: return line("spile_table_erase({}, {});", global(), argument(0));
    case Op::first: return give(instruction, fmt::format("spile_first({})", global()));
    case Op::next: return give(instruction, fmt::format("spile_next({})", argument(0)));
    case Op::key: return write_key(instruction);
    case Op::sort: return write_sort(instruction);
    case Op::clear: return write_clear(instruction);
    case Op::get: return write_get(instruction);
    case Op::set: return write_set(instruction);
    case Op::accumulate:
      return line("__sync_fetch_and_add(spile_integer({}), {});", cell_of(instruction), argument(0));
    case Op::sample:
      return line("spile_sample({}, {}, {});", cell_of(instruction), argument(0),
                  plan_.arena.stats_plan(instruction.subject));
    case Op::extract:
      return give(instruction, fmt::format("spile_extract({}, {})", cell_of(instruction), detail));
    case Op::histogram:
      return give(instruction,
                  fmt::format("{0} == spile_cell(0) ? 0 : {0} + {1}", cell_of(instruction),
                              plan_.arena.storage(instruction.subject).stats_words * abi::word_size));
    case Op::bucket: return calculate("{0} ? spile_integer({0})[{1}] : 0");
    case Op::expose: return line("// Embedded C uses a global.");

    case Op::call: return write_call(instruction);
    case Op::embedded: return write_embedded(instruction);
    case Op::tick:
      return raise_if(fmt::format("(run->actions_left -= {}) < 0", detail), ir::Fault::action_limit,
                      instruction);
    case Op::raise:
      line("spile_raise(run, {}, {});", instruction.position, argument(0));
      return line("{}", after_fault());
    case Op::fault_message: return build_string(instruction, [&] { line("spile_put_fault(run);"); });
    case Op::exit: return line("spile_request_exit();");
    case Op::signal: line("outcome = spile_signal({});", argument(0)); return give(instruction, "outcome");
    case Op::context: return give(instruction, context_value(static_cast<ir::Context>(detail)));
    case Op::task_name: return line("spile_task_name({});", name_of(instruction.result));
    case Op::read_register:
      return give(instruction, fmt::format("run->registers->{}",
                                           Arch::named(plan_.bundle.machine).registers[detail].name));
    case Op::write_register:
      return line("run->registers->{} = {};", Arch::named(plan_.bundle.machine).registers[detail].name,
                  argument(0));
    case Op::argument: return give(instruction, fmt::format("spile_argument(run, {})", detail));
    case Op::site_string:
    case Op::site_number:
      return give(instruction,
                  fmt::format("spile_near_integer({})[run->site]", plan_.arena.site_column(instruction)));
    case Op::address:
      return give(instruction,
                  fmt::format("*spile_near_integer({}) /* {} */", plan_.arena.address(instruction.subject),
                              comment_text(program_.addresses[instruction.subject].base)));
    case Op::read_counter:
      return give(instruction, fmt::format("spile_read_counter({})", instruction.subject));
    case Op::load:
    case Op::load_string:
    case Op::store: return write_memory_access(instruction);
    case Op::stack: return write_stack_query(instruction);
    case Op::lock: return write_lock(instruction);
    case Op::frame_address:
    case Op::data_address:
    case Op::load_own:
    case Op::store_own:
    case Op::fill_own:
    case Op::copy_to_own:
    case Op::string_to_own:
    case Op::text_length: throw std::logic_error("a module runs its C as it is, not lifted");
    case Op::fail:
    case Op::try_lock:
    case Op::keep:
    case Op::postpone:
    case Op::kept: throw std::logic_error("a module's handlers hold interrupts off, and are never postponed");
  }
}

std::string FunctionWriter::name_of(ir::LocalId local) const {
  const std::string& name = function_.locals[local].name;
  return name.empty() ? fmt::format("t{}", local) : fmt::format("{}_{}", identifier(name), local);
}

std::string FunctionWriter::of(ir::Operand operand) const {
  if (operand.kind == ir::Operand::Kind::string) return plan_.string_ref(program_.strings[operand.value]);
  if (!operand.is_local()) return integer_literal(operand.value);
  const std::uint32_t place = frame_.places[operand.value];
  if (place == Frame::in_variable || is_string(operand)) return name_of(operand.value);
  return fmt::format("spile_near_integer(frame)[{} /* {} */]", place / sizeof(spile_word),
                     name_of(operand.value));
}

bool FunctionWriter::is_string(ir::Operand operand) const {
  return ir::type_of(function_, operand) == ir::Type::string;
}

void FunctionWriter::give(const Instruction& instruction, const std::string& value) {
  if (instruction.result == ir::none) return;
  const ir::Operand result = ir::Operand::local(instruction.result);
  is_string(result) ? line("spile_string_copy({}, {});", of(result), value)
                    : line("{} = {};", of(result), value);
}

void FunctionWriter::write_arithmetic(const Instruction& instruction, const char* pattern) {
  std::string left = of(instruction.arguments[0]);
  std::string right = of(instruction.arguments[1]);
  if (ir::may_fault(instruction)) raise_if(right + " == 0", ir::Fault::division_by_zero, instruction);
  if (ir::has_effect(instruction.op, ir::compares) && is_string(instruction.arguments[0]))
    left = fmt::format("(long)spile_string_compare({}, {})", left, std::exchange(right, "0"));
  give(instruction, fmt::format(fmt::runtime(pattern), left, right));
}

void FunctionWriter::write_memory_access(const Instruction& instruction) {
  const std::string common = fmt::format("run, {}, {:d}, {}", instruction.position,
                                         static_cast<ir::Space>(instruction.subject) == ir::Space::user,
                                         of(instruction.arguments[0]));
  if (instruction.op == Op::load) {
    fail_if(fmt::format("spile_load({}, {})", common, instruction.detail));
    return give(instruction, "run->result");
  }
  const std::string second = of(instruction.arguments[1]);
  if (instruction.op == Op::store)
    return fail_if(fmt::format("spile_store({}, {}, {})", common, instruction.detail, second));
  // A failed read must leave the result's old value for the catch block.
  const bool direct = instruction.result != ir::none && function_.blocks[block_].on_fault == ir::none;
  const std::string buffer = direct ? name_of(instruction.result) : "run->slot + SPILE_SPARE";
  fail_if(fmt::format("spile_load_text({}, {}, {})", common, second, buffer));
  if (!direct) give(instruction, buffer);
}

}  // namespace spile::module
