#include "compiler/semantics/effects/embedded_code.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "compiler/debuginfo/catalog.hpp"
#include "compiler/semantics/program/intrinsics.hpp"
#include "compiler/semantics/sites/target_values.hpp"
#include "compiler/syntax/c_words.hpp"

namespace spile::semantics {
namespace {

using syntax::has_annotation;

// Those of runtime/embedded/usual_headers.h that define most of the constants that scripts ask for.
constexpr const char* usual_headers = "kernel<linux/mm.h><linux/fs.h><linux/sched/signal.h>";

bool is_target_write(const Expression& node) { return is_assignment(node) && is_access(node.operands[0]); }

bool is_guru_function(const Procedure& function) {
  bool is_guru = false;
  syntax::walk(function.body, [&](const Statement& statement) {
    is_guru |= statement.kind == StatementKind::embedded_code && has_annotation(statement.text, "guru");
  });
  return is_guru;
}

class Constants {
 public:
  Constants(Program& program, const Inputs& inputs) : program_(program), inputs_(inputs) {
    for (const syntax::EmbeddedCode& code : program.embedded_code) {
      for (const std::string_view word : syntax::c_words(code.text)) own_names_.emplace_back(word);
    }
    for (const auto& [name, value] : inputs.options.definitions) own_names_.push_back(name);
  }

  void settle() {
    bool needs_module = inputs_.options.runtime == Runtime::module;
    std::vector<Expression*> constants;
    for (Procedure& procedure : program_.procedures) {
      if (!procedure.is_live) continue;
      syntax::walk(procedure.body, [&](Statement& statement) {
        needs_module |= statement.kind == StatementKind::embedded_code;
      });
      syntax::walk(procedure.body, [&](Expression& node) {
        if (node.kind == ExpressionKind::constant) settle_const(node, procedure);
        if (node.kind == ExpressionKind::embedded_code && looks_constant(node))
          return constants.push_back(&node);
        needs_module |= node.kind == ExpressionKind::embedded_code || is_target_write(node);
      });
    }
    for (Expression* node : constants) {
      const std::optional<std::int64_t> value = needs_module ? std::nullopt : evaluate(node->text);
      needs_module = !value;
      if (value) *node = make_number(*value, node->location);
    }
  }

 private:
  [[nodiscard]] bool is_own(std::string_view name) const {
    return std::find(own_names_.begin(), own_names_.end(), name) != own_names_.end();
  }

  void settle_const(Expression& node, const Procedure& procedure) const {
    const std::string name = node.operands[0].text;
    if (inputs_.options.runtime == Runtime::bpf || program_.origins.of(node.location) == Origin::tapset)
      return;
    if (!is_own(name) && TargetValues(program_, inputs_).constant(node, {procedure}).index() == 0) return;
    node = {.kind = ExpressionKind::embedded_code, .location = node.location, .text = name};
  }

  // Made of numbers, operators and names in capitals that are not the script's own.
  [[nodiscard]] bool looks_constant(const Expression& code) const {
    const auto is_allowed = [&](std::string_view word) {
      const auto first = static_cast<unsigned char>(word[0]);
      if (std::isdigit(first) != 0 ||
          std::string_view("+-*/%()<>|&^~").find(word[0]) != std::string_view::npos)
        return true;
      const auto is_small = [](unsigned char letter) { return std::islower(letter) != 0; };
      const bool is_name = std::isupper(first) != 0 || first == '_';
      return is_name && !is_own(word) && std::none_of(word.begin(), word.end(), is_small);
    };
    const std::vector<std::string_view> words = syntax::c_words(code.text);
    return code.operands.empty() && !has_annotation(code.text, "string") &&
           !has_annotation(code.text, "guru") && !words.empty() &&
           std::all_of(words.begin(), words.end(), is_allowed);
  }

  [[nodiscard]] std::optional<std::int64_t> evaluate(const std::string& text) const {
    if (const std::vector<std::string_view> words = syntax::c_words(text); words.size() == 1) {
      if (words[0] == "MAXSTRINGLEN") return inputs_.options.limits.max_string_length;
      const auto enumerator = target::constant({inputs_.catalog}, std::string(words[0]));
      if (const auto* value = std::get_if<std::int64_t>(&enumerator)) return *value;
    }
    return inputs_.catalog.header_constant(usual_headers + program_.included_headers, text + "\n");
  }

  Program& program_;
  const Inputs& inputs_;
  std::vector<std::string> own_names_;
};

void check_guru_node(const Expression& node, const Program& program, const Inputs& inputs) {
  source::Diagnostics& diagnostics = inputs.diagnostics;
  const std::optional<ProcedureId> callee = called_procedure(node);
  const bool is_users = program.origins.of(node.location) != Origin::tapset;
  if (inputs.options.guru) {
    if (inputs.options.runtime != Runtime::bpf || !is_users) return;
    if (is_target_write(node)) {
      diagnostics.error("target-write", node.location,
                        "writing to the probed program needs a kernel module, which --bpf rules out");
    }
  } else if (is_target_write(node)) {
    diagnostics.error("needs-guru", node.location, "write to target variable not permitted; need stap -g");
  } else if (const Intrinsic* called = called_intrinsic(node); called && called->op == ir::Op::signal) {
    diagnostics.error("needs-guru", node.location,
                      "the function 'raise' may not be used unless -g is specified");
  } else if (callee && is_users && is_guru_function(program.procedures[*callee])) {
    diagnostics.error("needs-guru", node.location,
                      fmt::format("the function '{}' may not be used unless -g is specified", node.text));
  }
}

}  // namespace

std::vector<std::string> globals_named_by(const Expression& code) {
  std::vector<std::string> names;
  for (const char* pragma : {"pragma:read:", "pragma:write:"}) {
    for (const std::string_view name : syntax::annotated_names(code.text, pragma)) {
      if (std::find(names.begin(), names.end(), name) == names.end()) names.emplace_back(name);
    }
  }
  return names;
}

std::vector<std::string> arguments_named_by(const Expression& code) {
  constexpr std::string_view prefix = "STAP_ARG_";
  std::vector<std::string> names;
  for (const std::string_view word : syntax::c_words(code.text)) {
    if (word.starts_with(prefix) &&
        std::find(names.begin(), names.end(), word.substr(prefix.size())) == names.end())
      names.emplace_back(word.substr(prefix.size()));
  }
  return names;
}

bool writes_global(const Expression& code, const std::string& name) {
  const std::vector<std::string_view> names = syntax::annotated_names(code.text, "pragma:write:");
  return std::find(names.begin(), names.end(), name) != names.end();
}

bool is_pure_code(const Expression& code) {
  return has_annotation(code.text, "pure") || has_annotation(code.text, "stable");
}

void settle_constants(Program& program, const Inputs& inputs) { Constants(program, inputs).settle(); }

void check_guru_code(const Program& program, const Inputs& inputs) {
  for (const Procedure& procedure : program.procedures) {
    if (!procedure.is_live) continue;
    const AliasNotes through(inputs.diagnostics, program, procedure);
    syntax::walk(procedure.body, [&](const Expression& node) { check_guru_node(node, program, inputs); });
    if (inputs.options.guru || is_guru_function(procedure)) continue;
    syntax::walk(procedure.body, [&](const Expression& node) {
      if (node.kind != ExpressionKind::embedded_code || !has_annotation(node.text, "guru")) return;
      inputs.diagnostics.error("needs-guru", node.location,
                               "this embedded expression may not be used unless -g is specified");
    });
  }
}

}  // namespace spile::semantics
