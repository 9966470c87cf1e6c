#include "compiler/semantics/linking/binding.hpp"

#include <fmt/core.h>

#include <utility>

#include "compiler/regex/regex.hpp"
#include "compiler/semantics/effects/embedded_code.hpp"
#include "compiler/semantics/linking/linker.hpp"
#include "compiler/semantics/program/format.hpp"
#include "compiler/semantics/program/intrinsics.hpp"
#include "compiler/semantics/sites/event_fields.hpp"
#include "compiler/semantics/sites/target_values.hpp"

namespace spile::semantics {
namespace {

constexpr std::size_t max_arity = 9;

ir::Format checked_format(const Expression& print, source::Diagnostics& diagnostics) {
  if (!syntax::print_style(print.text)->format) return {};
  ParsedFormat format = parse_format(print.operands[0].text);
  if (!format.error.empty()) diagnostics.parse_error("bad-format", print.operands[0].location, format.error);
  return std::move(format.pieces);
}

std::string describe_arity(std::size_t arity) {
  if (arity == 0) return "a scalar";
  return fmt::format("an array with {} key{}", arity, arity == 1 ? "" : "s");
}

}  // namespace

void check_definitions(const syntax::Script& script, source::Diagnostics& diagnostics) {
  const auto check_formats = [&](const Statement& body) {
    syntax::walk(body, [&](const Expression& expression) {
      if (expression.kind == ExpressionKind::print) checked_format(expression, diagnostics);
    });
  };
  for (const syntax::Function& function : script.functions) check_formats(function.body);
  for (const syntax::Probe& probe : script.probes) check_formats(probe.body);
  for (const syntax::Alias& alias : script.aliases) {
    check_formats(alias.prologue);
    check_formats(alias.epilogue);
    for (const syntax::ProbePoint& name : alias.names) {
      for (const syntax::PointComponent& component : name.components) {
        if (!component.argument.present()) continue;
        diagnostics.error(
            "alias-with-argument", component.location,
            fmt::format("'{}' cannot take an argument in the name of an alias", component.name));
      }
    }
  }
}

Binder::Binder(Linker& linker, Program& program, Procedure& procedure, source::Diagnostics& diagnostics,
               const Statement* probe_body)
    : linker_(linker),
      program_(program),
      procedure_(procedure),
      diagnostics_(diagnostics),
      probe_body_(probe_body),
      site_(procedure.probe ? program.probes[*procedure.probe].matches.data() : nullptr) {
  for (std::size_t n = 0; n < procedure.locals.size(); ++n) locals_[procedure.locals[n].name] = n;
}

Statement Binder::bind(Statement code, const ScriptFile& file) {
  file_ = &file;
  bind_statement(code);
  return code;
}

Statement Binder::bind_alias(const Statement& code, const ScriptFile& file) {
  in_alias_ = true;
  Statement bound = bind(code, file);
  in_alias_ = false;
  return bound;
}

Expression Binder::bind_condition(Expression condition, const ScriptFile& file) {
  bool is_valid = true;
  syntax::walk(std::as_const(condition), [&](const Expression& part) {
    std::string mistake;
    if (part.kind == ExpressionKind::variable && !linker_.find_global(part.text, file, true)) {
      mistake = fmt::format("use '{}', which is not a global", part.text);
    } else if (part.kind == ExpressionKind::call || part.kind == ExpressionKind::print) {
      mistake = "call a function";
    } else if (is_assignment(part)) {
      mistake = "modify a variable";
    } else if (part.kind == ExpressionKind::target_variable) {
      mistake = "use a $variable";
    }
    if (mistake.empty()) return;
    diagnostics_.error("bad-probe-condition", part.location, "a probe's condition must not " + mistake);
    is_valid = false;
  });
  if (!is_valid) return make_number(1, condition.location);

  file_ = &file;
  in_alias_ = true;
  auto hidden = std::exchange(locals_, {});
  bind_expression(condition);
  locals_ = std::move(hidden);
  in_alias_ = false;
  return condition;
}

Statement Binder::guard(Expression test, const ScriptFile& file, Statement bound_body) {
  file_ = &file;
  bind_expression(test);
  return make_if(std::move(test), std::move(bound_body));
}

void Binder::pass_on_to(ProcedureId overload) {
  Statement body = make_block(procedure_.body.location);
  Expression call{.kind = ExpressionKind::call, .text = procedure_.name};
  bind_to_procedure(call, overload);
  for (std::size_t n = 0; n < procedure_.parameter_count; ++n) {
    const Local parameter = procedure_.locals[n];
    Expression original{.kind = ExpressionKind::variable, .text = parameter.name};
    Expression copy = original;
    bind_to_local(original, n);
    bind_to_local(copy, procedure_.locals.size());
    procedure_.locals.push_back(parameter);
    call.operands.push_back(copy);
    body.children.push_back(make_statement({.kind = ExpressionKind::assign, .operands = {copy, original}}));
  }
  syntax::walk(procedure_.body, [&](Statement& statement) {
    if (statement.kind != StatementKind::next) return;
    call.location = statement.location;
    statement.expressions.push_back(call);
  });
  body.children.push_back(std::move(procedure_.body));
  procedure_.body = std::move(body);
}

void Binder::bind_statement(Statement& statement) {
  const bool is_loop = statement.kind == StatementKind::loop || statement.kind == StatementKind::foreach;
  switch (statement.kind) {
    case StatementKind::embedded_code: return bind_embedded_body(statement);
    case StatementKind::foreach: bind_foreach(*statement.header); break;
    case StatementKind::delete_value: {
      Expression& target = statement.expressions[0];
      if (target.kind == ExpressionKind::variable) {
        bind_variable(target);
      } else if (target.kind == ExpressionKind::element &&
                 target.operands[0].kind == ExpressionKind::variable) {
        bind_element(target, true);
      } else {
        diagnostics_.error("bad-delete", target.location, "only a variable or array elements can be deleted");
        statement = make_block(statement.location);
      }
      break;
    }
    case StatementKind::break_loop:
    case StatementKind::continue_loop:
      if (loop_depth_ > 0) break;
      diagnostics_.error("jump-outside-loop", statement.location,
                         fmt::format("cannot '{}' outside a loop",
                                     statement.kind == StatementKind::break_loop ? "break" : "continue"));
      break;
    default:
      for (Expression& expression : statement.expressions) bind_expression(expression);
  }
  loop_depth_ += is_loop;
  for (Statement& child : statement.children) bind_statement(child);
  loop_depth_ -= is_loop;
}

void Binder::bind_foreach(syntax::ForeachHeader& header) {
  const bool is_histogram = header.array.kind == ExpressionKind::histogram;
  if (is_histogram) {
    bind_operands(header.array);
  } else {
    bind_array(header.array, header.keys.size());
  }
  if (is_histogram && (header.keys.size() != 1 || !header.slice.empty())) {
    diagnostics_.error("bad-bucket-index", header.array.location, "a histogram has one index and no slices");
  } else if (!header.slice.empty() && header.slice.size() != header.keys.size()) {
    diagnostics_.error("bad-slice", header.array.location,
                       "the slice and the loop differ in their numbers of keys");
    header.slice.clear();
  }
  for (Expression& key : header.slice) {
    if (key.kind != ExpressionKind::wildcard) bind_expression(key);
  }
  bind_expression(header.limit);
  for (Expression& key : header.keys) bind_scalar(key);
  bind_expression(header.value);
}

void Binder::bind_expression(Expression& expression) {
  if (is_access(expression)) return bind_access(expression, false);
  if (is_assignment(expression)) {
    bind_assigned(expression.operands[0]);
    if (expression.operands.size() > 1) bind_expression(expression.operands[1]);
    return;
  }
  switch (expression.kind) {
    case ExpressionKind::variable: return bind_scalar(expression);
    case ExpressionKind::element: return bind_element(expression, false);
    case ExpressionKind::membership: return bind_element(expression, true);
    case ExpressionKind::call: return bind_call(expression);
    case ExpressionKind::print: return bind_print(expression);
    case ExpressionKind::embedded_code: return bind_embedded(expression);
    case ExpressionKind::entry: return bind_entry(expression);
    case ExpressionKind::extract:
      if (expression.extractor == syntax::Extractor::percentile) {
        for (const Hook hook : {Hook::percentile_bucket, Hook::percentile_value, Hook::percentile_rank})
          linker_.link_hook(hook, expression.location);
      }
      return bind_operands(expression);
    case ExpressionKind::probe_write:
      expression = make_number(probe_writes(expression.text), expression.location);
      return;
    case ExpressionKind::wildcard:
      return diagnostics_.error("misplaced-wildcard", expression.location,
                                "'*' can be a key only with 'in', 'delete' and 'foreach'");
    case ExpressionKind::defined: {
      const bool was_in_defined = std::exchange(in_defined_, true);
      bind_operands(expression);
      in_defined_ = was_in_defined;
      return;
    }
    case ExpressionKind::match: try { regex::check(expression.operands[1].text);
      } catch (const regex::PatternError& error) {
        diagnostics_.error("bad-pattern", expression.operands[1].location, error.what());
      }
      return bind_operands(expression);
    default: return bind_operands(expression);
  }
}

void Binder::bind_operands(Expression& expression) {
  for (Expression& operand : expression.operands) bind_expression(operand);
}

void Binder::bind_variable(Expression& variable) {
  if (const auto local = locals_.find(variable.text); local != locals_.end()) {
    return bind_to_local(variable, local->second);
  }
  if (const auto global = linker_.find_global(variable.text, *file_, in_alias_)) {
    return bind_to_global(variable, *global);
  }
  locals_[variable.text] = procedure_.locals.size();
  bind_to_local(variable, procedure_.locals.size());
  procedure_.locals.push_back({variable.text, variable.location});
}

void Binder::bind_scalar(Expression& variable) {
  bind_variable(variable);
  if (is_global(variable)) note_arity(variable, 0);
}

void Binder::bind_array(Expression& variable, std::size_t arity) {
  const bool is_new = !locals_.contains(variable.text);
  bind_variable(variable);
  if (is_global(variable)) return note_arity(variable, arity);
  const Local& local = procedure_.locals[index_of(variable)];
  diagnostics_.error("undeclared-array", is_new ? variable.location : local.location,
                     fmt::format("'{}' is used as an array, so it must be declared global", variable.text));
}

void Binder::note_arity(const Expression& variable, std::size_t arity) {
  Global& global = program_.globals[index_of(variable)];
  std::string expected;
  if (global.arity_location.known()) {
    if (global.shape.keys.size() != arity) expected = describe_arity(global.shape.keys.size());
  } else if (arity == 0 && (global.shape.capacity > 0 || global.shape.wraps)) {
    expected = "an array";
  } else {
    global.arity_location = variable.location;
    global.shape.keys.assign(arity, ir::Type::nothing);
    if (arity > max_arity) {
      diagnostics_.error("too-many-keys", variable.location,
                         fmt::format("an array can have at most {} keys", max_arity));
    }
  }
  if (expected.empty()) return;
  std::vector<source::Note> notes = {
      {global.arity_location.known() ? global.arity_location : global.location, "here it is " + expected}};
  if (arity == 0)
    notes.push_back(
        {{},
         fmt::format("to use each element, write foreach ([KEY...] in {0}) ... {0}[KEY...]", variable.text)});
  diagnostics_.error(
      "inconsistent-arity", variable.location,
      fmt::format("inconsistent arity: '{}' is used as {}", variable.text, describe_arity(arity)),
      std::move(notes));
}

void Binder::bind_element(Expression& element, bool allows_wildcards) {
  Expression& array = element.operands[0];
  if (array.kind == ExpressionKind::variable) {
    bind_array(array, element.operands.size() - 1);
  } else {
    bind_operands(array);
    // As in SystemTap, `index in @hist_log(x)` is the count of that bucket.
    element.kind = ExpressionKind::element;
    if (element.operands.size() != 2 || element.operands[1].kind == ExpressionKind::wildcard) {
      diagnostics_.error("bad-bucket-index", array.location, "a histogram has one index and no slices");
    }
  }
  for (std::size_t n = 1; n < element.operands.size(); ++n) {
    Expression& key = element.operands[n];
    if (!allows_wildcards || key.kind != ExpressionKind::wildcard) bind_expression(key);
  }
}

void Binder::bind_assigned(Expression& target) {
  if (is_access(target)) return bind_access(target, true);
  const bool is_place =
      target.kind == ExpressionKind::variable ||
      (target.kind == ExpressionKind::element && target.operands[0].kind == ExpressionKind::variable);
  if (!is_place) {
    diagnostics_.error("not-assignable", target.location,
                       "only a variable or an array element can be assigned");
  }
  bind_expression(target);
}

void Binder::bind_call(Expression& call) {
  bind_operands(call);
  const Intrinsic* intrinsic = find_intrinsic(call.text);
  if (intrinsic && intrinsic->parameters.size() != call.operands.size()) intrinsic = nullptr;
  if (!intrinsic || file_->origin != Origin::tapset) {
    if (const auto procedure = linker_.find_function(call.text, call.operands.size(), *file_)) {
      return bind_to_procedure(call, *procedure);
    }
  }
  if (!intrinsic) return bind_to_nothing(call);
  bind_to_intrinsic(call, *intrinsic);
  if (intrinsic->form == Intrinsic::Form::literal_detail &&
      (call.operands[0].kind != ExpressionKind::number || call.operands[0].number < 0)) {
    diagnostics_.error("literal-expected", call.operands[0].location,
                       fmt::format("'{}' takes a literal number, from 0", call.text));
  }
  if (intrinsic->form == Intrinsic::Form::kernel_symbol && call.operands[0].kind != ExpressionKind::string) {
    diagnostics_.error("literal-expected", call.operands[0].location,
                       fmt::format("'{}' takes a literal string", call.text));
  }
}

void Binder::bind_print(Expression& print) {
  bind_operands(print);
  const bool to_string = syntax::print_style(print.text)->to_string;
  if (!print.operands.empty() && print.operands[0].kind == ExpressionKind::histogram) {
    linker_.link_hook(to_string ? Hook::sprint_histogram : Hook::print_histogram, print.location);
  }
  for (const ir::FormatPiece& piece : checked_format(print, diagnostics_)) {
    if (!reads_memory(piece)) continue;
    const MemoryHooks hooks = memory_hooks(piece.alternate, to_string);
    if (linker_.link_hook(hooks.check, print.location)) linker_.link_hook(hooks.show, print.location);
  }
}

void Binder::bind_embedded(Expression& code) {
  for (const std::string& name : globals_named_by(code)) {
    if (const auto global = linker_.find_global(name, *file_, in_alias_)) {
      code.operands.push_back({.kind = ExpressionKind::variable, .location = code.location, .text = name});
      bind_to_global(code.operands.back(), *global);
    } else {
      diagnostics_.error("unknown-pragma-global", code.location,
                         fmt::format("a pragma names '{}', which is not a global", name));
    }
  }
  for (const std::string& name : arguments_named_by(code)) {
    if (!locals_.contains(name)) continue;
    code.operands.push_back({.kind = ExpressionKind::variable, .location = code.location, .text = name});
    bind_variable(code.operands.back());
  }
}

void Binder::bind_embedded_body(Statement& body) {
  body.expressions = {{.kind = ExpressionKind::embedded_code, .location = body.location, .text = body.text}};
  bind_embedded(body.expressions[0]);
  if (body.text.find("STAP_NEXT") == std::string::npos) return;
  Statement both = make_block(body.location);
  both.children = {std::move(body), {.kind = StatementKind::next, .location = both.location}};
  body = std::move(both);
}

void Binder::bind_entry(Expression& entry) {
  const bool was_in_entry = std::exchange(in_entry_, true);
  bind_operands(entry);
  in_entry_ = was_in_entry;
  if (was_in_entry) replace_by_part(entry, entry.operands[0]);
}

bool Binder::is_taken_at_entry(const Expression& root) const {
  if (!site_ || !site_->is_return || in_entry_) return false;
  if (root.kind == ExpressionKind::global_variable) {
    // A parameter is gone by now, but a global has its present value.
    return root.operands.size() == 1 && root.operands[0].text.find('@') == std::string::npos &&
           !(site_->scope && site_->scope->find(root.operands[0].text));
  }
  return root.kind == ExpressionKind::target_variable && root.text != "$return" && root.text != "$$return" &&
         !site_->strings.contains(root.text);
}

// A field's name yields to an argument's, and is used only if it means the same at every site.
void Binder::spell_out_field(Expression& root) const {
  if (root.kind != ExpressionKind::target_variable || !site_) return;
  const std::optional<Expression> meaning = event_field(*site_, root);
  const auto agrees = [&](const probes::Match& site) {
    const std::optional<Expression> other = event_field(site, root);
    return other && syntax::same_tree(*other, *meaning) &&
           std::ranges::count(site.scope->contents().variables, root.text.substr(1),
                              &debuginfo::Variable::name) == 0;
  };
  if (meaning && std::ranges::all_of(program_.probes[*procedure_.probe].matches, agrees)) root = *meaning;
}

void Binder::bind_access(Expression& access, bool is_assigned) {
  Expression* first = &access;
  while (first != path_of(access).root) first = first->operands.data();
  spell_out_field(*first);
  const Expression& root = *path_of(access).root;
  if (&root == &access && root.text == "$value" && site_ &&
      std::holds_alternative<abi::FileEvent>(site_->site.event)) {
    if (const auto global = linker_.find_tapset_global(abi::FileEvent::value_global)) {
      program_.globals[*global].shape.type = ir::Type::string;
      access.kind = ExpressionKind::variable;
      return bind_to_global(access, *global);
    }
  }
  if (!is_assigned && is_taken_at_entry(root)) {
    if (!in_defined_ && root.kind == ExpressionKind::target_variable && !root.text.starts_with("$$") &&
        program_.origins.of(root.location) == Origin::script) {
      diagnostics_.warning(
          "implicit-entry", root.location,
          fmt::format("in a return probe, {0} is its value at entry; write @entry({0})", root.text));
    }
    access = wrap(ExpressionKind::entry, std::move(access));
    return bind_entry(access);
  }
  Expression* step = &access;
  for (; step != &root; step = step->operands.data()) {
    if (step->kind == ExpressionKind::subscript) bind_expression(step->operands[1]);
  }
  is_computed_root(*step) ? bind_expression(*step) : bind_operands(*step);
}

bool Binder::probe_writes(const std::string& name) const {
  bool is_written = false;
  if (!probe_body_) return false;
  syntax::walk(*probe_body_, [&](const Expression& expression) {
    if (!is_assignment(expression)) return;
    const Expression& target = expression.operands[0];
    const Expression* variable = is_access(target) ? path_of(target).root : variable_under(target);
    is_written |= variable && variable->text == name;
  });
  return is_written;
}

}  // namespace spile::semantics
