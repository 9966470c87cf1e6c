#include "platform/bundle/validate.hpp"

#include <fmt/core.h>

#include <stdexcept>

#include "platform/bundle/moments.h"
#include "platform/bundle/stack_query.hpp"
#include "platform/bundle/storage.hpp"
#include "platform/ir/operations.hpp"

namespace spile::abi {
namespace {

using ir::Op;
using ir::Shape;
using ir::Subject;
using ir::Type;

constexpr std::uint64_t most_buckets = 1 << 20;

// The part of a bundle that is being checked.
struct Part {
  std::string name;

  void require(bool holds, std::string_view what) const {
    if (!holds) throw std::runtime_error(fmt::format("it is not valid: {} in {} is wrong", what, name));
  }

  template <typename Item>
  const Item& at(const std::vector<Item>& items, std::uint64_t index, std::string_view what) const {
    require(index < items.size(), what);
    return items[index];
  }
};

std::vector<Type> types_of(const std::vector<ir::Local>& locals, std::size_t count) {
  std::vector<Type> types;
  for (std::size_t index = 0; index < count && index < locals.size(); ++index)
    types.push_back(locals[index].type);
  return types;
}

std::vector<Type> types_of(const ir::Format& format) {
  std::vector<Type> types;
  for (const ir::FormatPiece& piece : format) {
    if (piece.conversion == 0) continue;
    if (piece.width == ir::FormatPiece::from_argument) types.push_back(Type::integer);
    if (piece.precision == ir::FormatPiece::from_argument) types.push_back(Type::integer);
    types.push_back(piece.conversion == 's' ? Type::string : Type::integer);
  }
  return types;
}

class FunctionValidator : Part {
 public:
  FunctionValidator(const ir::Program& program, const ir::Function& function, bool with_types)
      : Part{"function " + function.name}, program_(program), function_(function), with_types_(with_types) {}

  void run() const {
    require(function_.parameter_count <= function_.locals.size(), "the number of parameters");
    require(!function_.blocks.empty(), "the number of blocks");
    for (const ir::Block& block : function_.blocks) {
      for (const ir::Instruction& instruction : block.code) check(instruction);
      const ir::Terminator& end = block.end;
      const bool leaves = end.kind == ir::Terminator::Kind::leave;
      const Type type = type_of(end.value);
      if (type != Type::nothing) expect(type, leaves ? function_.result : Type::integer, "a block's end");
      if (!leaves) at(function_.blocks, end.target, "a jump");
      if (end.kind == ir::Terminator::Kind::branch) at(function_.blocks, end.otherwise, "a jump");
      if (block.on_fault != ir::none) at(function_.blocks, block.on_fault, "a catch block");
    }
  }

 private:
  void expect(Type found, Type wanted, std::string_view user) const {
    if (with_types_) require(found == wanted, fmt::format("a type of {}", user));
  }

  [[nodiscard]] Type type_of(ir::Operand operand) const {
    if (operand.is_local()) at(function_.locals, operand.value, "a local");
    if (operand.kind == ir::Operand::Kind::string) at(program_.strings, operand.value, "a string");
    return ir::type_of(function_, operand);
  }

  // Checks the subject, and gives what it takes and gives, if it is something that does.
  [[nodiscard]] ir::Signature check_subject(Subject kind, std::uint32_t subject) const {
    switch (kind) {
      case Subject::a_function: {
        const ir::Function& callee = at(program_.functions, subject, "a call");
        return {types_of(callee.locals, callee.parameter_count), callee.result};
      }
      case Subject::embedded_c: {
        const ir::EmbeddedCode& code = at(program_.embedded, subject, "embedded C");
        return {types_of(code.parameters, code.parameters.size()),
                code.result == ir::Type::string ? ir::Type::string : ir::Type::integer};
      }
      case Subject::a_format: return {types_of(at(program_.formats, subject, "a format"))};
      case Subject::a_stack_query: return ir::signature_of(static_cast<ir::StackQuery>(subject));
      case Subject::an_array:
        require(at(program_.globals, subject, "a global").is_array(), "an array");
        break;
      case Subject::a_global: at(program_.globals, subject, "a global"); break;
      case Subject::an_address: at(program_.addresses, subject, "an address"); break;
      case Subject::no_subject:
      case Subject::a_space:
      case Subject::a_counter:
      case Subject::a_lock: break;
    }
    return {};
  }

  // The types that the shape stands for in this instruction.
  [[nodiscard]] std::vector<Type> expand(Shape shape, const ir::Instruction& instruction,
                                         std::vector<Type> declared) const {
    const auto global = [&]() -> const ir::Global& { return program_.globals[instruction.subject]; };
    const std::vector<ir::Operand>& operands = instruction.arguments;
    switch (shape) {
      case Shape::nothing: break;
      case Shape::integer: return {Type::integer};
      case Shape::optional_integer: return std::vector(operands.empty() ? 0 : 1, Type::integer);
      case Shape::string: return {Type::string};
      case Shape::either: return {operands.empty() ? Type::nothing : type_of(operands[0])};
      case Shape::cell: return {global().type};
      case Shape::cursor: return std::vector(global().is_array() ? 1 : 0, Type::integer);
      case Shape::keys: return global().keys;
      case Shape::one_key: return {at(global().keys, instruction.detail, "a key")};
      case Shape::declared: return declared;
    }
    return {};
  }

  void check(const ir::Instruction& instruction) const {
    const ir::Operation& operation = ir::operation(instruction.op);
    require(!operation.name.empty(), "an operation");
    const ir::Signature declared = check_subject(operation.subject, instruction.subject);
    std::vector<Type> operands;
    for (const Shape shape : operation.operands) {
      for (const Type type : expand(shape, instruction, declared.parameters)) operands.push_back(type);
    }
    require(instruction.arguments.size() == operands.size(), "the number of operands");
    for (std::size_t index = 0; index < operands.size(); ++index)
      expect(type_of(instruction.arguments[index]), operands[index], operation.name);
    const std::vector<Type> result = expand(operation.result, instruction, {declared.result});
    if (instruction.result != ir::none)
      expect(at(function_.locals, instruction.result, "a result").type,
             result.empty() ? Type::nothing : result[0], operation.name);

    const std::int64_t detail = instruction.detail;
    if (instruction.op == Op::load || instruction.op == Op::store || instruction.op == Op::load_own ||
        instruction.op == Op::store_own)
      require(detail == 1 || detail == 2 || detail == 4 || detail == 8, "a size");
    if (instruction.op == Op::sort)
      require(detail < std::ssize(program_.globals[instruction.subject].keys), "a key");
  }

  const ir::Program& program_;
  const ir::Function& function_;
  bool with_types_;
};

void validate_global(const ir::Program& program, const ir::Global& global) {
  const Part part{"global " + global.name};
  part.require(!global.initial.is_local(), "the initial value");
  if (global.initial.kind == ir::Operand::Kind::string)
    part.at(program.strings, global.initial.value, "a string");
  const ir::Histogram& histogram = global.histogram;
  if (histogram.kind == ir::Histogram::Kind::absent || histogram.kind == ir::Histogram::Kind::logarithmic)
    return;
  std::int64_t range = 0;
  part.require(histogram.kind == ir::Histogram::Kind::linear && histogram.step > 0 &&
                   !__builtin_sub_overflow(histogram.high, histogram.low, &range) &&
                   static_cast<std::uint64_t>(range / histogram.step) < most_buckets,
               "the histogram");
}

void validate_kernel_half(const Bundle& bundle) {
  const Part part{"the kernel's code"};
  const std::size_t globals = bundle.program.globals.size();
  const ArenaPlan& arena = bundle.bpf.arena;
  part.require(arena.version == ArenaVersion::first, "the version of the arena");
  part.require(bundle.sharing.size() == globals, "the sharing of globals");
  part.require(arena.storage.size() == globals, "the storage of globals");
  for (const Storage& storage : arena.storage) {
    part.require(storage.stats_words <= sizeof(spile_stats_with_moments) / word_size &&
                     storage.histogram_buckets <= 2 * most_buckets &&
                     (storage.stats_words + storage.histogram_buckets) * word_size <= storage.cell_size,
                 "the size of an aggregate");
  }
  for (const BpfEntry& entry : bundle.bpf.entries)
    part.at(bundle.handlers, entry.handler, "an entry's handler");
  for (const BpfRoutine& routine : bundle.bpf.routines) {
    for (const BpfReference& reference : routine.references)
      part.at(routine.code, reference.instruction, "a reference");
  }
}

}  // namespace

void validate_program(const ir::Program& program, bool with_types) {
  const Part limits{"the limits"};
  limits.require(program.limits.max_string_length > 0, "the string limit");
  limits.require(program.limits.max_map_entries > 0, "the array limit");
  for (const ir::Global& global : program.globals) validate_global(program, global);
  for (const ir::Function& function : program.functions)
    FunctionValidator(program, function, with_types).run();
}

void validate_rest(const Bundle& bundle) {
  const Part part{"the probes"};
  for (const Handler& handler : bundle.handlers) {
    part.at(bundle.program.functions, handler.body, "a handler's function");
    if (handler.placement == Placement::host) continue;
    part.require(handler.placement == Placement::triggered || handler.placement == Placement::kernel,
                 "a handler's placement");
    part.require(bundle.has_kernel_code(), "the kernel's code");
  }
  for (const Site& site : bundle.sites) {
    part.at(bundle.handlers, site.handler, "a site's handler");
    if (const auto* timer = std::get_if<TimerEvent>(&site.event))
      part.require(timer->interval_ns > 0 && timer->jitter_ns >= 0, "a timer's interval");
  }
  for (const auto* globals : {&bundle.merging.totals, &bundle.merging.added_at_begin})
    for (const ir::GlobalId global : *globals) part.at(bundle.program.globals, global, "a merged global");
  for (const std::uint32_t handler : bundle.merging.central_handlers)
    part.at(bundle.handlers, handler, "a handler that reports");
  if (bundle.has_kernel_code()) validate_kernel_half(bundle);
}

}  // namespace spile::abi
