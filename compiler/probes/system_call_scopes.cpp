#include "compiler/probes/system_call_scopes.hpp"

#include <fmt/core.h>

#include <array>

#include "compiler/probes/system_call_types.hpp"

namespace spile::probes {
namespace {

using debuginfo::Formula;
using debuginfo::Term;
using ir::Register;
using syscalls::Source;
using Plain = syscalls::Kind::Scalar;

Formula is_32_bit() { return {{{Term::Kind::site_number, 0}}}; }

Formula shifted(const Formula& value, ir::Op shift) { return value.apply(shift, Formula::constant(32)); }

Formula narrow_register(const Arch& arch, std::size_t position) {
  return Formula::in_register(arch.compat.system_call_arguments.at(position))
      .apply(ir::Op::bit_and, Formula::constant(UINT32_MAX));
}

Formula widened(const Formula& narrow, Plain type) {
  return type == Plain::signed_long ? shifted(shifted(narrow, ir::Op::shift_left), ir::Op::shift_right)
                                    : narrow;
}

// The site chooses between the conventions, so that the two sites of a call get the same code.
Formula register_argument(const Arch& arch, std::size_t position, Plain type) {
  Formula choice = is_32_bit();
  for (const Formula& arm : {widened(narrow_register(arch, position), type),
                             Formula::in_register(arch.native.system_call_arguments.at(position))})
    choice.terms.insert(choice.terms.end(), arm.terms.begin(), arm.terms.end());
  choice.terms.push_back({Term::Kind::select});
  return choice;
}

Formula argument(const Arch& arch, const Source& source, Plain type) {
  switch (source.form) {
    case Source::Form::absent: return Formula::constant(0);
    case Source::Form::registers: return register_argument(arch, source.position, type);
    case Source::Form::pair:
      return shifted(narrow_register(arch, source.position + 1), ir::Op::shift_left)
          .apply(ir::Op::bit_or, narrow_register(arch, source.position));
    case Source::Form::memory: break;
  }
  Formula word = narrow_register(arch, source.position).plus(std::int64_t{4} * source.word);
  word.terms.push_back({Term::Kind::user_load, 4});
  return widened(word, type);
}

debuginfo::Scope::Contents contents_of(debuginfo::Binary& kernel, const syscalls::Variant* variant,
                                       bool on_return) {
  const auto variable = [](std::string name, Formula value, bool is_parameter) {
    return debuginfo::Variable{std::move(name), &plain_type(Plain::signed_long),
                               debuginfo::ValuePlace::of_value(std::move(value)), is_parameter};
  };
  const Arch& arch = kernel.arch();
  debuginfo::Scope::Contents contents;
  std::vector<debuginfo::Variable>& variables = contents.variables;
  // The caller's registers are kept until it resumes, so the arguments are still there at the return.
  for (std::size_t n = 0; variant && n < variant->sources.size(); ++n) {
    const syscalls::Parameter& parameter = variant->call->parameters[n];
    variables.push_back({.name = std::string(parameter.kernel_name),
                         .type = &parameter_type(kernel, *variant->call, parameter),
                         .location = debuginfo::ValuePlace::of_value(
                             argument(arch, variant->sources[n], parameter.kind.type)),
                         .space = ir::Space::user});
  }
  for (std::size_t n = 0; n < arch.native.system_call_arguments.size(); ++n)
    variables.push_back(
        variable(fmt::format("arg{}", n + 1), register_argument(arch, n, Plain::pointer), !variant));
  variables.push_back(variable("syscall", Formula::in_register(Register::system_call_number), false));
  variables.push_back(variable("is_32_bit", is_32_bit(), false));
  if (on_return) contents.result = variable("return", Formula::in_register(Register::result), false);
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
