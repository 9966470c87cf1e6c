// Calls of the functions of runtime/embedded/lifted/intrinsics.h. A call of any other is refused.
#include <fmt/core.h>

#include <algorithm>
#include <climits>

#include "compiler/lifting/formatting.hpp"
#include "compiler/lifting/globals.hpp"
#include "compiler/lifting/memory.hpp"
#include "platform/base/text.hpp"

namespace spile::lifting {
namespace {

using ir::Op;
using Results = std::vector<Number>;

bool takes_lock(std::string_view function) {
  return function.starts_with("down_") ||
         std::ranges::any_of(split(function, "_"), [](std::string_view word) {
           return word == "lock" || word == "trylock" || word == "unlock";
         });
}

struct Call : Memory {
  LLVMValueRef call;
  std::string_view name = callee_of(call);

  [[nodiscard]] Results lift() const {
    if (name == "spile_try_load") return try_load();
    if (const std::optional<Number> answer = ask()) return {cut_to(bits_of(call), *answer)};
    if (name == "memcpy" || name == "memmove" || name == "memset") {
      transfer(name, call);
      return {operand(call, 0)};
    }
    act();
    return {};
  }

 private:
  [[nodiscard]] LLVMValueRef argument(unsigned index) const { return LLVMGetOperand(call, index); }
  [[nodiscard]] Number number(unsigned index) const { return operand(call, index); }

  [[nodiscard]] std::int64_t constant(unsigned index) const {
    if (!number(index).known()) refuse("reads memory in a way that is known only when it runs");
    return *number(index).known();
  }

  [[nodiscard]] std::string text(unsigned index) const {
    const std::optional<std::string> found = constant_text(unit.bitcode, argument(index));
    if (!found) refuse("looks up a symbol whose name is not a constant");
    return *found;
  }

  [[nodiscard]] ir::Space space() const { return constant(0) != 0 ? ir::Space::user : ir::Space::kernel; }

  // The functions that give a number.
  [[nodiscard]] std::optional<Number> ask() const {
    if (name == "spile_integer_argument") return Number(code, ir::Operand::local(constant(0)));
    if (name == "spile_pass_on") return Globals{*this}.exchange_passing_on(number(0));
    if (name == "spile_get_integer" || name == "spile_get_string") return Globals{*this}.get(call);
    if (name == "spile_here") return *state.places_of_errors.insert(code.position).first + 1;
    if (name == "spile_message_buffer") return value_of(call);
    if (name == "spile_saved_registers") return save_registers();

    if (name == "spile_try_copy") return try_copy();
    if (name == "spile_try_length") return try_length();
    if (name == "spile_text_length") return text_length();
    if (name == "spile_compare_text") return compare_text();
    if (name == "spile_longest_string") return code.limits().max_string_length - 1;

    if (name == "spile_snprintf")
      return format_into(*this, destination(argument(0)), number(1), {call, 2, true});
    if (name == "snprintf") return format_into(*this, destination(argument(0)), number(1), {call, 2});
    if (name == "sprintf") return format_into(*this, destination(argument(0)), INT_MAX, {call, 1});
    if (name == "scnprintf")
      return smaller(format_into(*this, destination(argument(0)), number(1), {call, 2}),
                     excess(number(1), 1));

    if (name == "spile_monotonic_ns") return code.context(ir::Context::monotonic_ns);
    if (name == "spile_wall_clock_ns") return code.context(ir::Context::wall_clock_ns);
    if (name == "spile_target_pid") return code.context(ir::Context::target_pid);
    if (name == "spile_find_symbol") return unit.kernel.address_of(code, text(0));
    if (name == "spile_member_offset") return unit.kernel.member_offset(text(0), text(1));
    return std::nullopt;
  }

  void act() const {
    const std::uint32_t string_size = code.limits().max_string_length;
    if (name == "spile_string_argument")
      return store_string(room_for(argument(0), string_size), ir::Operand::local(constant(1)));
    if (name == "spile_give_integer") return code.leave(number(0));
    if (name == "spile_give_string") return code.leave(code.load_string(number(0), string_size - 1));
    if (name == "spile_set_global") return Globals{*this}.set(call);
    if (name == "spile_raise") return raise();
    if (name == "spile_describe_fault") return describe_fault();
    if (name == "spile_printf")
      return print_formatted(*this, static_cast<ir::Stream>(constant(0)), {call, 1, true});
    if (name == "spile_request_exit") return code.effect(Op::exit, {});

    if (name == "spile_write_bytes") refuse("writes to the memory of the kernel or of a program");
    if (name.empty()) refuse("calls through a pointer");
    if (LLVMIsDeclaration(LLVMGetCalledValue(call)) == 0)
      refuse(fmt::format("calls {}(), a function that cannot be inlined", name));
    refuse(takes_lock(name) ? fmt::format("takes a lock with {}()", name) : fmt::format("calls {}()", name));
  }

  [[nodiscard]] Results try_load() const {
    const Number address = number(1), value = code.integer_variable(0);
    return {value, code.attempt([&] { code.set(value, code.load(address, constant(2), space())); })};
  }

  [[nodiscard]] Number try_copy() const {
    const Number to = room_for(argument(1), number(3)), from = number(2);
    return code.attempt([&] { copy(to, from, number(3), space()); });
  }

  [[nodiscard]] Number try_length() const {
    const Number address = number(1), length = code.integer_variable(-1);
    code.attempt([&] { code.set(length, code.text_length(address, number(2), space())); });
    return length;
  }

  [[nodiscard]] Number text_length() const {
    const std::optional<std::string> known = constant_text(unit.bitcode, argument(0));
    return known ? smaller(known->size(), number(1)) : code.text_length(number(0), number(1));
  }

  [[nodiscard]] Number compare_text() const {
    const ir::Operand left = code.load_string(number(0), number(2)),
                      right = code.load_string(number(1), number(2));
    return code.number(Op::less, {right, left}) - code.number(Op::less, {left, right});
  }

  [[nodiscard]] Number save_registers() const {
    const Number start = address_of(saved_registers);
    for (std::size_t index = 0; index < unit.arch.registers.size(); ++index) {
      const Number value = code.number(Op::read_register, {}, 0, index);
      code.effect(Op::store_own, {start + unit.arch.registers[index].offset, value}, 0, word_bytes);
    }
    return start;
  }

  void describe_fault() const {
    const ir::FaultText fault = ir::fault_text(ir::Fault::kernel_read);
    store_string(room_for(argument(0), code.limits().max_string_length),
                 code.format({{fault.before, fault.value}}, {number(1)}));
  }

  // An error has the position of the instruction that raises it, so there is one for each place that it may
  // be from.
  void raise() const {
    const ir::Operand message = code.load_string(number(0), code.limits().max_string_length - 1);
    const Number place = number(1);
    for (const ir::PositionId position : state.places_of_errors) {
      code.position = position;
      code.when(place == position + 1, [&] { code.effect(Op::raise, {message}); });
    }
    code.position = state.position;
    code.effect(Op::raise, {message});
  }
};

}  // namespace

std::vector<Number> lift_call(const Piece& piece, LLVMValueRef call) { return Call{{piece}, call}.lift(); }

}  // namespace spile::lifting
