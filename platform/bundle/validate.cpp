#include "platform/bundle/validate.hpp"

#include <fmt/core.h>

#include <stdexcept>

#include "platform/bundle/stack_query.hpp"

namespace spile::abi {
namespace {

using ir::Op;

constexpr std::uint64_t most_buckets = 1 << 20;

class Validator {
 public:
  explicit Validator(const Bundle& bundle) : bundle_(bundle), program_(bundle.program) {}

  void check_all() {
    require(program_.limits.max_string_length > 0, "the string limit");
    require(program_.limits.max_map_entries > 0, "the array limit");
    for (const ir::Global& global : program_.globals) check(global);
    for (const ir::Function& function : program_.functions) check(function);

    where_ = "the probes";
    for (const Handler& handler : bundle_.handlers) {
      at(program_.functions, handler.body, "a handler's function");
      require(handler.placement <= Placement::kernel, "a handler's placement");
      require(handler.placement == Placement::host || bundle_.has_kernel_code(), "the kernel's code");
    }
    for (const Site& site : bundle_.sites) {
      at(bundle_.handlers, site.handler, "a site's handler");
      if (const auto* timer = std::get_if<TimerEvent>(&site.event))
        require(timer->interval_ns > 0 && timer->jitter_ns >= 0, "a timer's interval");
    }
    if (bundle_.has_kernel_code()) check(bundle_.bpf);
  }

 private:
  void require(bool holds, const char* what) const {
    if (!holds) throw std::runtime_error(fmt::format("it is not valid: {} in {} is wrong", what, where_));
  }

  template <typename Item>
  const Item& at(const std::vector<Item>& items, std::uint64_t index, const char* what) const {
    require(index < items.size(), what);
    return items[index];
  }

  void check(const ir::Global& global) {
    where_ = "global " + global.name;
    check(global.initial, ir::Function());
    const ir::Histogram& histogram = global.histogram;
    if (histogram.kind == ir::Histogram::Kind::absent || histogram.kind == ir::Histogram::Kind::logarithmic)
      return;
    std::int64_t range = 0;
    require(histogram.kind == ir::Histogram::Kind::linear && histogram.step > 0 &&
                !__builtin_sub_overflow(histogram.high, histogram.low, &range) &&
                static_cast<std::uint64_t>(range / histogram.step) < most_buckets,
            "the histogram");
  }

  void check(const ir::Operand& operand, const ir::Function& function) const {
    if (operand.is_local()) at(function.locals, operand.value, "a local");
    if (operand.kind == ir::Operand::Kind::string) at(program_.strings, operand.value, "a string");
  }

  void check(const ir::Function& function) {
    where_ = "function " + function.name;
    require(function.parameter_count <= function.locals.size(), "the number of parameters");
    for (const ir::Block& block : function.blocks) {
      for (const ir::Instruction& instruction : block.code) check(instruction, function);
      const ir::Terminator& end = block.end;
      check(end.value, function);
      if (end.kind != ir::Terminator::Kind::leave) at(function.blocks, end.target, "a jump");
      if (end.kind == ir::Terminator::Kind::branch) at(function.blocks, end.otherwise, "a jump");
      if (block.on_fault != ir::none) at(function.blocks, block.on_fault, "a catch block");
    }
    require(!function.blocks.empty(), "the number of blocks");
  }

  void check(const ir::Instruction& instruction, const ir::Function& function) const {
    if (instruction.result != ir::none) at(function.locals, instruction.result, "a result");
    for (const ir::Operand& operand : instruction.arguments) check(operand, function);
    require(instruction.arguments.size() == check_subject(instruction), "the number of operands");
  }

  // Gives the number of operands that the instruction must have.
  std::size_t check_subject(const ir::Instruction& instruction) const {
    const auto keys = [&] { return at(program_.globals, instruction.subject, "a global").keys.size(); };
    const auto array_keys = [&] {
      require(keys() > 0, "an array");
      return keys();
    };
    const std::int64_t detail = instruction.detail;
    switch (instruction.op) {
      case Op::tick:
      case Op::fault_message:
      case Op::exit:
      case Op::context:
      case Op::task_name:
      case Op::read_register:
      case Op::argument:
      case Op::site_string:
      case Op::site_number:
      case Op::read_counter: return 0;
      case Op::lock: return instruction.arguments.empty() ? 0 : 1;
      case Op::copy:
      case Op::length:
      case Op::write_register:
      case Op::signal:
      case Op::raise: return 1;
      case Op::select:
      case Op::substring: return 3;

      case Op::format:
      case Op::print: return value_count(at(program_.formats, instruction.subject, "a format"));
      case Op::call: return at(program_.functions, instruction.subject, "a call").parameter_count;
      case Op::embedded: return at(program_.embedded, instruction.subject, "embedded C").parameters.size();
      case Op::address: at(program_.addresses, instruction.subject, "an address"); return 0;
      case Op::load: require(detail == 1 || detail == 2 || detail == 4 || detail == 8, "a size"); return 1;

      case Op::stack: return ir::argument_count(static_cast<ir::StackQuery>(instruction.subject));

      case Op::find:
      case Op::insert: return array_keys();
      case Op::expose:
      case Op::clear: keys(); return 0;
      case Op::first: array_keys(); return 0;
      case Op::erase:
      case Op::next: array_keys(); return 1;
      case Op::key: require(static_cast<std::uint64_t>(detail) < array_keys(), "a key"); return 1;
      case Op::sort: require(detail < static_cast<std::int64_t>(array_keys()), "a key"); return 2;
      case Op::get:
      case Op::extract:
      case Op::histogram: return keys() > 0 ? 1 : 0;
      case Op::set:
      case Op::accumulate:
      case Op::sample: return keys() > 0 ? 2 : 1;

      default: require(instruction.op <= Op::lock, "an operation"); return 2;
    }
  }

  static std::size_t value_count(const ir::Format& format) {
    std::size_t count = 0;
    for (const ir::FormatPiece& piece : format)
      if (piece.conversion != 0)
        count += 1 + (piece.width == ir::FormatPiece::from_argument) +
                 (piece.precision == ir::FormatPiece::from_argument);
    return count;
  }

  void check(const BpfImage& image) {
    where_ = "the BPF code";
    require(bundle_.sharing.size() == program_.globals.size(), "the sharing of globals");
    for (const BpfEntry& entry : image.entries) at(bundle_.handlers, entry.handler, "an entry's handler");
    for (const BpfRoutine& routine : image.routines)
      for (const BpfReference& reference : routine.references)
        at(routine.code, reference.instruction, "a reference");
  }

  const Bundle& bundle_;
  const ir::Program& program_;
  std::string where_ = "the limits";
};

}  // namespace

void validate(const Bundle& bundle) { Validator(bundle).check_all(); }

}  // namespace spile::abi
