#include "compiler/syscalls/prologues.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "compiler/syscalls/layout.hpp"

namespace spile::syscalls {
namespace {

using Holds = Variable::Holds;

std::string shown(const Parameter& parameter, std::string_view value, std::string_view related) {
  return fmt::format("__show_{}({}{}{})", parameter.kind.name, value, parameter.related ? ", " : "",
                     parameter.related ? related : "");
}

std::string value_of(const Variable& variable, const Parameter& parameter, const Call& call) {
  std::string value = fmt::format("${}", parameter.kernel_name);
  const std::string related = fmt::format("${}", call.parameters[parameter.related.value_or(0)].kernel_name);
  switch (variable.holds) {
    case Holds::number: break;
    case Holds::text: return shown(parameter, value, related);
    case Holds::unquoted_text: return fmt::format("user_string_nofault({})", value);
    case Holds::part:
      return fmt::format("__{}_{}({})", parameter.kind.name, variable.name,
                         parameter.related ? value + ", " + related : value);
  }
  return value;
}

}  // namespace

std::string Prologues::argument_assignments(const Variant& variant) const {
  std::string code;
  for (const Parameter& parameter : variant.call->parameters) {
    for (const Variable& variable : parameter.variables) {
      if (is_wanted_(variable.name))
        code += fmt::format("  {} = {}\n", variable.name, value_of(variable, parameter, *variant.call));
    }
  }
  // A program's bad pointer must not end the script.
  const bool may_fault =
      std::any_of(variant.sources.begin(), variant.sources.end(),
                  [](const Source& source) { return source.form == Source::Form::memory; });
  return may_fault && !code.empty() ? fmt::format("  try {{\n{}  }} catch {{}}\n", code) : code;
}

std::size_t Prologues::add(const Variant& variant, bool on_return) {
  std::string code;
  const auto assign = [&](const std::string& variable, std::string_view value) {
    if (is_wanted_(variable)) code += fmt::format("  {} = {}\n", variable, value);
  };
  assign("name", "__system_call_name()");
  if (on_return) {
    assign("retval", "__result_register()");
    assign("retstr", "__system_call_result()");
    for (const std::string_view variable : variant.call->returned)
      assign(std::string(variable), fmt::format("__returned_{}()", variable));
  } else {
    code += argument_assignments(variant);
    assign("argstr", "argstr()");
    if (is_wanted_("argstr")) {
      for (const Parameter& parameter : variant.call->parameters) shown_[parameter.kind.name] = &parameter;
    }
  }
  const auto [entry, added] = positions_.try_emplace(code, positions_.size());
  if (added) aliases_ += fmt::format("probe __system_call = never {{\n{}}}\n", code);
  return entry->second;
}

// It follows the site's layout, and has code for only the kinds of argument that the probe can meet.
std::string Prologues::argstr_function() const {
  std::string sets, choices;
  for (const auto& [name, parameter] : shown_) {
    const std::string call = shown(*parameter, "value", "__system_call_argument(layout >> 8)");
    if (parameter->kind.constant_set != 0) {
      sets += fmt::format("  if (0) piece = {}\n", call);  // brings in the names
    } else {
      choices += fmt::format("kind == {} ? {} :\n            ", kind_id(parameter->kind), call);
    }
  }
  if (!sets.empty())
    choices = fmt::format("kind < {} ? __show_constant(kind, value) : {}", first_function_kind, choices);
  return fmt::format(R"(private function argstr:string() {{
{}  for (n = 0; (layout = __parameter_layout(n)) != 0; n++) {{
    kind = layout >> 16
    value = __system_call_argument(layout)
    piece = {}""
    if (piece == "") continue
    if (text != "") text .= ", "
    text .= piece
  }}
  return text
}}
)",
                     sets, choices);
}

std::string Prologues::library() const {
  return is_wanted_("argstr") ? aliases_ + argstr_function() : aliases_;
}

}  // namespace spile::syscalls
