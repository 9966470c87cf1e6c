#include "compiler/probes/system_call_scopes.hpp"

#include <fmt/core.h>

#include <array>

#include "compiler/probes/system_call_types.hpp"

namespace spile::probes {
namespace {

using debuginfo::Expression;
using debuginfo::Term;
using ir::Register;
using syscalls::Source;
using Plain = syscalls::Kind::Type;

constexpr std::array native_registers{Register::di,  Register::si, Register::dx,
                                      Register::r10, Register::r8, Register::r9};
constexpr std::array registers_of_32_bits{Register::bx, Register::cx, Register::dx,
                                          Register::si, Register::di, Register::bp};

Expression is_32_bit() { return {{{Term::Kind::site_number, 0}}}; }

Expression shifted(const Expression& value, ir::Op shift) {
  return value.apply(shift, Expression::constant(32));
}

Expression narrow_register(std::size_t position) {
  return Expression::in_register(registers_of_32_bits.at(position))
      .apply(ir::Op::bit_and, Expression::constant(UINT32_MAX));
}

Expression widened(const Expression& narrow, Plain type) {
  return type == Plain::signed_long ? shifted(shifted(narrow, ir::Op::shift_left), ir::Op::shift_right)
                                    : narrow;
}

// The site chooses between the conventions, so that the two sites of a call get the same code.
Expression register_argument(std::size_t position, Plain type) {
  Expression choice = is_32_bit();
  for (const Expression& arm :
       {widened(narrow_register(position), type), Expression::in_register(native_registers.at(position))})
    choice.terms.insert(choice.terms.end(), arm.terms.begin(), arm.terms.end());
  choice.terms.push_back({Term::Kind::select});
  return choice;
}

Expression argument(const Source& source, Plain type) {
  switch (source.form) {
    case Source::Form::absent: return Expression::constant(0);
    case Source::Form::registers: return register_argument(source.position, type);
    case Source::Form::pair:
      return shifted(narrow_register(source.position + 1), ir::Op::shift_left)
          .apply(ir::Op::bit_or, narrow_register(source.position));
    case Source::Form::memory: break;
  }
  Expression word = narrow_register(source.position).plus(std::int64_t{4} * source.word);
  word.terms.push_back({Term::Kind::user_load, 4});
  return widened(word, type);
}

debuginfo::Scope::Contents contents_of(debuginfo::Binary& kernel, const syscalls::Variant* variant,
                                       bool on_return) {
  const auto variable = [](std::string name, Expression value, bool is_parameter) {
    return debuginfo::Variable{std::move(name), &plain_type(Plain::signed_long),
                               debuginfo::Location::of_value(std::move(value)), is_parameter};
  };
  debuginfo::Scope::Contents contents;
  std::vector<debuginfo::Variable>& variables = contents.variables;
  // The caller's registers are kept until it resumes, so the arguments are still there at the return.
  for (std::size_t n = 0; variant && n < variant->sources.size(); ++n) {
    const syscalls::Parameter& parameter = variant->call->parameters[n];
    variables.push_back(
        {.name = std::string(parameter.kernel_name),
         .type = &parameter_type(kernel, *variant->call, parameter),
         .location = debuginfo::Location::of_value(argument(variant->sources[n], parameter.kind.type)),
         .space = ir::Space::user});
  }
  for (std::size_t n = 0; n < native_registers.size(); ++n)
    variables.push_back(
        variable(fmt::format("arg{}", n + 1), register_argument(n, Plain::pointer), !variant));
  variables.push_back(variable("syscall", Expression::in_register(Register::orig_ax), false));
  variables.push_back(variable("is_32_bit", is_32_bit(), false));
  if (on_return) contents.result = variable("return", Expression::in_register(Register::ax), false);
  return contents;
}

}  // namespace

debuginfo::ScopePtr system_call_scope(debuginfo::Catalog& catalog, const syscalls::Variant* variant,
                                      bool on_return) {
  debuginfo::Binary& kernel = catalog.kernel().image();
  return std::make_shared<debuginfo::Scope>(
      debuginfo::Scope::Origin{.binary = &kernel, .is_return = on_return},
      [&kernel, variant, on_return] { return contents_of(kernel, variant, on_return); });
}

}  // namespace spile::probes
