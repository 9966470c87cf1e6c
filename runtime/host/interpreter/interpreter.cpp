#include "runtime/host/interpreter/interpreter.hpp"

#include <algorithm>
#include <csignal>
#include <stdexcept>
#include <string_view>

#include "platform/bundle/stack_query.hpp"
#include "platform/bundle/storage.hpp"
#include "platform/ir/operations.hpp"
#include "runtime/host/interpreter/arithmetic.hpp"
#include "runtime/host/interpreter/format.hpp"
#include "runtime/host/interpreter/statistics.hpp"

namespace spile::host {
namespace {

using ir::Fault;
using ir::Instruction;
using ir::Op;
using ir::Operand;
using wrapping::bits;

// One run of one handler. Its calls are kept on a stack of its own, so any MAXNESTING is safe.
class Run {
 public:
  Run(const abi::Bundle& bundle, const abi::Site& site, Globals& globals, Machine& machine, RecordSink& sink)
      : program_(bundle.program),
        site_(site),
        globals_(globals),
        machine_(machine),
        sink_(sink),
        longest_(program_.limits.max_string_length - 1) {}

  Wish run(const abi::Handler& handler) {
    actions_left_ = handler.action_limit(program_.limits);
    locals_.resize(program_.functions[handler.body].locals.size());
    enter(program_.functions[handler.body], 0, 0);
    while (frame_ != nullptr) {
      if (frame_->next == frame_->end)
        finish_block(frame_->block->end);
      else
        execute(*frame_->next++);
    }
    return wish_;
  }

 private:
  struct Slot {
    std::int64_t number = 0;
    std::string text;
  };

  struct Frame {
    const ir::Function* function;
    std::size_t first_local;
    std::uint32_t nesting;
    const ir::Block* block = nullptr;
    const Instruction* next = nullptr;
    const Instruction* end = nullptr;

    [[nodiscard]] const Instruction& current() const { return next[-1]; }
  };

  // Operands and results.

  [[nodiscard]] bool is_string(const Operand& operand) const {
    if (operand.is_local()) return frame_->function->locals[operand.value].type == ir::Type::string;
    return operand.kind == Operand::Kind::string;
  }

  [[nodiscard]] std::int64_t number(const Operand& operand) const {
    return operand.is_local() ? slots_[operand.value].number : operand.value;
  }

  [[nodiscard]] std::string_view text(const Operand& operand) const {
    if (operand.is_local()) return slots_[operand.value].text;
    if (operand.kind != Operand::Kind::string) return {};
    return std::string_view(program_.strings[operand.value]).substr(0, longest_);
  }

  [[nodiscard]] Slot slot(const Operand& operand) const {
    return is_string(operand) ? Slot{0, std::string(text(operand))} : Slot{number(operand), {}};
  }

  std::span<const Value> values(const std::vector<Operand>& operands) {
    values_.clear();
    for (const Operand& operand : operands) {
      if (is_string(operand))
        values_.emplace_back(std::string(text(operand)));
      else
        values_.emplace_back(number(operand));
    }
    return values_;
  }

  void give(std::int64_t result) {
    const ir::LocalId local = frame_->current().result;
    if (local != ir::none) slots_[local].number = result;
  }

  void give(std::string_view result) {
    const ir::LocalId local = frame_->current().result;
    if (local == ir::none) return;
    const bool may_hold_stack = frame_->function->locals[local].max_length > longest_;
    slots_[local].text = result.substr(0, may_hold_stack ? ir::longest_stack(program_.limits) : longest_);
  }

  template <typename Variant>
  void give_either(const Variant& result) {
    if (const auto* string = std::get_if<std::string>(&result)) return give(*string);
    give(std::get<std::int64_t>(result));
  }

  // Control.

  void resume_top_frame() {
    frame_ = frames_.empty() ? nullptr : &frames_.back();
    if (frame_ != nullptr) slots_ = locals_.data() + frame_->first_local;
  }

  void enter(const ir::Function& function, std::size_t first_local, std::uint32_t nesting) {
    frames_.push_back({&function, first_local, nesting});
    resume_top_frame();
    jump(0);
  }

  void leave() {
    locals_.resize(frame_->first_local);
    frames_.pop_back();
    resume_top_frame();
  }

  void jump(ir::BlockId target) {
    frame_->block = &frame_->function->blocks[target];
    frame_->next = frame_->block->code.data();
    frame_->end = frame_->next + frame_->block->code.size();
  }

  void finish_block(const ir::Terminator& end) {
    if (end.kind == ir::Terminator::Kind::jump) return jump(end.target);
    if (end.kind == ir::Terminator::Kind::branch)
      return jump(number(end.value) != 0 ? end.target : end.otherwise);
    Slot result = slot(end.value);
    leave();
    if (frame_ != nullptr && frame_->current().result != ir::none)
      slots_[frame_->current().result] = std::move(result);
  }

  void call(const Instruction& instruction) {
    const ir::Function& callee = program_.functions[instruction.subject];
    const std::uint32_t nesting = frame_->nesting + (callee.counts_nesting ? 1 : 0);
    if (nesting > program_.limits.max_nesting) return fault(Fault::nesting_limit);
    const std::size_t first_local = locals_.size();
    locals_.resize(first_local + callee.locals.size());
    resume_top_frame();
    for (std::size_t i = 0; i < instruction.arguments.size(); i++)
      locals_[first_local + i] = slot(instruction.arguments[i]);
    enter(callee, first_local, nesting);
  }

  void fault(Fault kind, std::int64_t value = 0) { raise(kind, ir::fault_message(kind, value)); }

  void raise(Fault kind, std::string message) {
    ir::PositionId position = frame_->current().position;
    while (!ir::can_catch(kind) || frame_->block->on_fault == ir::none) {
      leave();
      if (frame_ == nullptr) return sink_.fault(site_.handler, kind, position, message);
      if (frame_->current().detail != 0) position = frame_->current().position;
    }
    caught_ = std::move(message);
    jump(frame_->block->on_fault);
  }

  // Operations.

  void execute(const Instruction& instruction) {
    const Operand* const in = instruction.arguments.data();
    switch (instruction.op) {
      case Op::copy: return is_string(in[0]) ? give(text(in[0])) : give(number(in[0]));
      case Op::select: return give(number(in[number(in[0]) != 0 ? 1 : 2]));

      case Op::add:
      case Op::subtract:
      case Op::multiply:
      case Op::divide:
      case Op::remainder:
      case Op::divide_unsigned:
      case Op::remainder_unsigned:
      case Op::shift_left:
      case Op::shift_right:
      case Op::shift_right_unsigned:
      case Op::bit_and:
      case Op::bit_or:
      case Op::bit_xor:
      case Op::less_unsigned:
      case Op::equal:
      case Op::not_equal:
      case Op::less:
      case Op::less_equal: return calculate(ir::operation(instruction.op), in[0], in[1]);

      case Op::concatenate: return give(std::string(text(in[0])).append(text(in[1])));
      case Op::length: return give(static_cast<std::int64_t>(text(in[0]).size()));
      case Op::byte_at: return byte_at(text(in[0]), number(in[1]));
      case Op::substring: return substring(text(in[0]), number(in[1]), number(in[2]));
      case Op::format: return format(instruction);
      case Op::print:
        return sink_.print(static_cast<ir::Stream>(instruction.detail), program_.formats[instruction.subject],
                           values(instruction.arguments));

      case Op::find: return give(table(instruction).find(values(instruction.arguments)));
      case Op::insert: return insert(instruction);
      case Op::erase: return table(instruction).erase(number(in[0]));
      case Op::clear: return globals_.clear(instruction.subject);
      case Op::first: return give(table(instruction).first());
      case Op::next: return give(table(instruction).next(number(in[0])));
      case Op::key: return give_either(table(instruction)[number(in[0])].keys.at(instruction.detail));
      case Op::sort:
        return globals_.sort(instruction.subject, instruction.detail, number(in[0]) != 0,
                             static_cast<ir::Statistic>(number(in[1])));

      case Op::get: return with_cell([&](const Cell& cell) { give_either(cell); });
      case Op::set:
        return with_cell([&](Cell& cell) {
          cell = std::holds_alternative<std::string>(cell) ? Cell(std::string(text(in[0])))
                                                           : Cell(number(in[0]));
        });
      case Op::accumulate:
        return with_cell(
            [&](Cell& cell) { cell = wrapping::add(std::get<std::int64_t>(cell), number(in[0])); });
      case Op::sample:
        return with_cell([&](Cell& cell) { add_sample(std::get<Stats>(cell), global(), number(in[0])); });
      case Op::extract:
        return with_cell([&](const Cell& cell) {
          give(extract(std::get<Stats>(cell), global(), static_cast<ir::Statistic>(instruction.detail)));
        });
      case Op::histogram:
        return with_cell([&](const Cell&) { give(std::int64_t{instruction.subject} << 32 | cursor()); });
      case Op::bucket: return bucket(number(in[0]), number(in[1]));

      case Op::call: return call(instruction);
      case Op::tick:
        actions_left_ -= instruction.detail;
        if (actions_left_ < 0) fault(Fault::action_limit);
        return;
      case Op::raise: return raise(Fault::raised, std::string(text(in[0])));
      case Op::fault_message: return give(caught_);
      case Op::exit: wish_ = Wish::exit; return;
      case Op::signal: return give(std::int64_t{std::raise(static_cast<int>(number(in[0])))});

      case Op::context: return give(machine_.context(static_cast<ir::Context>(instruction.detail)));
      case Op::task_name: return give(machine_.task_name());
      case Op::read_register:
      case Op::argument: return give(std::int64_t{0});  // a host handler interrupted nothing
      case Op::site_string:
        return give(abi::site_string(site_, static_cast<ir::SiteString>(instruction.detail)));
      case Op::site_number:
        return give(bits(instruction.detail) < site_.numbers.size() ? site_.numbers[instruction.detail] : 0);
      case Op::read_counter: return give(std::int64_t{-1});
      case Op::address:
        return give(static_cast<std::int64_t>(machine_.relocate(program_.addresses[instruction.subject])));
      case Op::load:
        return load(static_cast<ir::Space>(instruction.subject), number(in[0]), instruction.detail);
      case Op::load_string:
        return load_string(static_cast<ir::Space>(instruction.subject), number(in[0]), number(in[1]));
      case Op::store:
      case Op::write_register:
      case Op::embedded:
      case Op::expose:
        throw std::runtime_error("the bundle asks staprun for what only a kernel module can do");
      case Op::stack:
        return give_either(machine_.ask_about_stacks(instruction, values(instruction.arguments)));
      case Op::lock: return;
      case Op::frame_address:
      case Op::data_address:
      case Op::load_own:
      case Op::store_own:
      case Op::fill_own:
      case Op::copy_to_own:
      case Op::string_to_own:
      case Op::text_length: throw std::runtime_error("the bundle asks staprun for what only BPF can do");
      case Op::fail: return fault(static_cast<Fault>(instruction.detail), number(in[0]));
      case Op::try_lock:
      case Op::keep:
      case Op::postpone:
      case Op::kept: throw std::runtime_error("the bundle asks staprun to postpone a handler");
    }
  }

  void calculate(const ir::Operation& operation, const Operand& left, const Operand& right) {
    if ((operation.effects & ir::divides) != 0 && number(right) == 0) return fault(Fault::division_by_zero);
    if (is_string(left)) return give(operation.formula(text(left).compare(text(right)), 0));
    give(operation.formula(number(left), number(right)));
  }

  void byte_at(std::string_view string, std::int64_t index) {
    give(std::int64_t{bits(index) < string.size() ? static_cast<unsigned char>(string[index]) : 0});
  }

  void substring(std::string_view string, std::int64_t start, std::int64_t count) {
    give(bits(start) < string.size() && count > 0 ? string.substr(start, count) : std::string_view());
  }

  void format(const Instruction& instruction) {
    std::string result;
    format_values(program_.formats[instruction.subject], values(instruction.arguments), result);
    give(std::string_view(result).substr(0, result.find('\0')));
  }

  Table& table(const Instruction& instruction) { return globals_.table(instruction.subject); }

  void insert(const Instruction& instruction) {
    for (const Operand& key : instruction.arguments) {
      const bool may_hold_stack = key.is_local() && frame_->function->locals[key.value].max_length > longest_;
      if (is_string(key) && text(key).size() == longest_ && !may_hold_stack)
        ++globals_.full_keys[instruction.subject];
    }
    if (const Cursor cursor = globals_.insert(instruction.subject, values(instruction.arguments)))
      return give(cursor);
    fault(global().overflow_fault(), global().capacity);
  }

  Cell& cell(ir::GlobalId global, Cursor cursor) {
    return program_.globals.at(global).is_array() ? globals_.table(global)[cursor].cell
                                                  : globals_.scalar(global);
  }

  [[nodiscard]] const ir::Global& global() const { return program_.globals[frame_->current().subject]; }
  [[nodiscard]] Cursor cursor() const {
    return global().is_array() ? number(frame_->current().arguments.back()) : 1;
  }

  // Calls `use` with the cell that the instruction names. Without one, the result is 0 or "".
  template <typename Use>
  void with_cell(Use use) {
    if (cursor() != 0) return use(cell(frame_->current().subject, cursor()));
    global().type == ir::Type::string ? give(std::string_view()) : give(std::int64_t{0});
  }

  // A histogram's handle holds the global in its upper half, and the cursor in its lower half.
  void bucket(std::int64_t handle, std::int64_t index) {
    if (handle == 0) return give(std::int64_t{0});
    const auto& buckets = std::get<Stats>(cell(handle >> 32, handle & UINT32_MAX)).buckets;
    give(bits(index) < buckets.size() ? buckets[index] : 0);
  }

  void read_fault(ir::Space space, std::int64_t address) {
    fault(space == ir::Space::kernel ? Fault::kernel_read : Fault::user_read, address);
  }

  void load(ir::Space space, std::int64_t address, std::size_t size) {
    std::int64_t result = 0;
    if (machine_.read(space, address, {reinterpret_cast<std::byte*>(&result), size})) return give(result);
    read_fault(space, address);
  }

  void load_string(ir::Space space, std::int64_t address, std::int64_t most_bytes) {
    const auto result =
        machine_.read_string(space, address, std::clamp<std::int64_t>(most_bytes, 0, longest_));
    if (result) return give(*result);
    read_fault(space, address);
  }

  const ir::Program& program_;
  const abi::Site& site_;
  Globals& globals_;
  Machine& machine_;
  RecordSink& sink_;
  const std::uint32_t longest_;  // string

  std::vector<Frame> frames_;
  std::vector<Slot> locals_;  // of all the frames
  Frame* frame_ = nullptr;    // the top one, or none once the handler has ended
  Slot* slots_ = nullptr;     // its locals
  std::vector<Value> values_;
  std::string caught_;
  std::int64_t actions_left_ = 0;
  Wish wish_ = Wish::carry_on;
};

}  // namespace

Wish interpret(const abi::Bundle& bundle, const abi::Site& site, Globals& globals, Machine& machine,
               RecordSink& sink) {
  return Run(bundle, site, globals, machine, sink).run(bundle.handlers[site.handler]);
}

}  // namespace spile::host
