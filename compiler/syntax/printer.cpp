#include "compiler/syntax/printer.hpp"

#include <fmt/core.h>

#include <span>

#include "compiler/syntax/builtins.hpp"

namespace spile::syntax {
namespace {

using Kind = ExpressionKind;

// From the loosest binding to the tightest.
enum class Level : std::uint8_t {
  // clang-format off
  assignment, conditional, logical_or, logical_and, bit_or, bit_xor, bit_and, membership, match,
  comparison, shift, concatenation, sum, product, unary, increment, address, postfix,
  // clang-format on
};

Level tighter(Level level) { return static_cast<Level>(static_cast<int>(level) + 1); }

Level level_of(Operator op) {
  switch (op) {
    case Operator::logical_or: return Level::logical_or;
    case Operator::logical_and: return Level::logical_and;
    case Operator::bit_or: return Level::bit_or;
    case Operator::bit_xor: return Level::bit_xor;
    case Operator::bit_and: return Level::bit_and;
    case Operator::shift_left:
    case Operator::shift_right:
    case Operator::shift_right_unsigned: return Level::shift;
    case Operator::concatenate: return Level::concatenation;
    case Operator::add:
    case Operator::subtract: return Level::sum;
    case Operator::multiply:
    case Operator::divide:
    case Operator::remainder: return Level::product;
    default: return Level::comparison;
  }
}

Level level_of(const Expression& expression) {
  switch (expression.kind) {
    case Kind::assign:
    case Kind::sample: return Level::assignment;
    case Kind::conditional: return Level::conditional;
    case Kind::binary: return level_of(expression.op);
    case Kind::membership: return Level::membership;
    case Kind::match: return Level::match;
    case Kind::number: return expression.number < 0 ? Level::unary : Level::postfix;
    case Kind::unary: return Level::unary;
    case Kind::pre_increment:
    case Kind::post_increment: return Level::increment;
    case Kind::address_of: return Level::address;
    default: return Level::postfix;
  }
}

std::string operand(const Expression& expression, Level least) {
  return level_of(expression) < least ? "(" + to_text(expression) + ")" : to_text(expression);
}

template <typename Node>
std::string joined(std::span<const Node> nodes, std::string_view separator = ", ") {
  std::string text;
  for (const Node& node : nodes) {
    if (&node != nodes.data()) text += separator;
    text += to_text(node);
  }
  return text;
}

std::string listed(std::span<const Expression> expressions) { return joined(expressions); }

std::string infix(const Expression& expression, Level left, std::string_view sign, Level right) {
  return fmt::format("{} {} {}", operand(expression.operands[0], left), sign,
                     operand(expression.operands[1], right));
}

// A space keeps two signs from being read as one, such as `--` or `!~`.
std::string prefix(std::string_view sign, const std::string& rest) {
  return fmt::format("{}{}{}", sign, rest.find_first_of("+-~") == 0 ? " " : "", rest);
}

std::string builtin_text(const Expression& expression) {
  std::string arguments =
      expression.kind == Kind::probe_write ? expression.text : listed(expression.operands);
  if (expression.number != 0) arguments += fmt::format(", {}", expression.number);
  for (const Builtin& builtin : builtins()) {
    if (builtin.kind == expression.kind && builtin.extractor == expression.extractor &&
        builtin.parameters.size() >= expression.operands.size()) {
      return fmt::format("{}({})", builtin.name, arguments);
    }
  }
  return {};
}

std::string foreach_text(const ForeachHeader& header) {
  const char* sign = header.sort_direction > 0 ? "+" : header.sort_direction < 0 ? "-" : "";
  std::string text = header.value.present() ? to_text(header.value) + " = [" : "[";
  for (int i = 0; i < static_cast<int>(header.keys.size()); ++i) {
    text +=
        fmt::format("{}{}{}", i > 0 ? ", " : "", to_text(header.keys[i]), i == header.sort_key ? sign : "");
  }
  text += "] in " + to_text(header.array);
  if (!header.slice.empty()) text += "[" + listed(header.slice) + "]";
  if (header.sort_extractor != Extractor::none) text += fmt::format(" {}", spelling(header.sort_extractor));
  if (header.sort_key < 0) text += sign;
  if (header.limit.present()) text += " limit " + to_text(header.limit);
  return text;
}

class StatementWriter {
 public:
  std::string text;

  void write(const Statement& statement) {
    const auto& parts = statement.expressions;
    const auto& children = statement.children;
    switch (statement.kind) {
      case StatementKind::block: write_block(statement); break;
      case StatementKind::expression: text += to_text(parts[0]) + ";"; break;
      case StatementKind::if_else:
        write_headed(fmt::format("if ({})", to_text(parts[0])), children[0]);
        if (children.size() > 1) write_headed(" else", children[1]);
        break;
      case StatementKind::loop:
        write_headed(!parts[0].present() && parts[1].present() && !parts[2].present()
                         ? fmt::format("while ({})", to_text(parts[1]))
                         : fmt::format("for ({})", joined<Expression>(parts, "; ")),
                     children[0]);
        break;
      case StatementKind::foreach:
        write_headed(fmt::format("foreach ({})", foreach_text(*statement.header)), children[0]);
        break;
      case StatementKind::try_catch:
        write_headed("try", children[0]);
        write_headed(parts.empty() ? " catch" : fmt::format(" catch ({})", to_text(parts[0])), children[1]);
        break;
      case StatementKind::return_value:
        text += parts.empty() ? "return;" : "return " + to_text(parts[0]) + ";";
        break;
      case StatementKind::delete_value: text += "delete " + to_text(parts[0]) + ";"; break;
      case StatementKind::next: text += "next;"; break;
      case StatementKind::break_loop: text += "break;"; break;
      case StatementKind::continue_loop: text += "continue;"; break;
      case StatementKind::embedded_code: text += "%{" + statement.text + "%}"; break;
    }
  }

 private:
  void write_headed(const std::string& head, const Statement& body) {
    text += head + " ";
    write(body);
  }

  void write_block(const Statement& block) {
    text += '{';
    ++depth_;
    for (const Statement& child : block.children) {
      start_line();
      write(child);
    }
    --depth_;
    if (!block.children.empty()) start_line();
    text += '}';
  }

  void start_line() { text += '\n' + std::string(2 * depth_, ' '); }

  std::size_t depth_ = 0;
};

std::string_view type_suffix(TypeName type) {
  return type == TypeName::integer ? ":long" : type == TypeName::string ? ":string" : "";
}

std::string global_text(const Global& global) {
  std::string text =
      fmt::format("{}global {}{}", global.is_private ? "private " : "", global.name, global.wraps ? "%" : "");
  if (global.size != 0) text += fmt::format("[{}]", global.size);
  if (global.initial.present()) text += " = " + to_text(global.initial);
  return text;
}

std::string function_text(const Function& function) {
  std::string parameters;
  for (const Parameter& parameter : function.parameters) {
    parameters +=
        fmt::format("{}{}{}", parameters.empty() ? "" : ", ", parameter.name, type_suffix(parameter.type));
  }
  return fmt::format("{}function {}{}({}){} {}", function.is_private ? "private " : "", function.name,
                     type_suffix(function.result), parameters,
                     function.priority ? fmt::format(":{}", *function.priority) : "", to_text(function.body));
}

std::string alias_text(const Alias& alias) {
  const bool has_epilogue = !alias.epilogue.children.empty();
  const bool only_epilogue = has_epilogue && alias.prologue.children.empty();
  std::string text = fmt::format("probe {} {} {} ", joined<ProbePoint>(alias.names, " = "),
                                 only_epilogue ? "+=" : "=", joined<ProbePoint>(alias.points));
  if (only_epilogue) return text + to_text(alias.epilogue);
  return text + to_text(alias.prologue) + (has_epilogue ? ", " + to_text(alias.epilogue) : "");
}

}  // namespace

std::string quote(std::string_view text) {
  std::string literal = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') {
      literal += {'\\', c};
    } else if (c >= '\a' && c <= '\r') {
      literal += {'\\', "abtnvfr"[c - '\a']};
    } else if ((c >= 0 && c < ' ') || c == '\x7f') {
      literal += fmt::format("\\{:03o}", static_cast<int>(c));
    } else {
      literal += c;
    }
  }
  return literal + '"';
}

std::string to_text(const Expression& expression) {
  const std::span<const Expression> operands = expression.operands;
  const std::string sign(spelling(expression.op));
  switch (expression.kind) {
    case Kind::absent: return {};
    case Kind::number: return std::to_string(expression.number);
    case Kind::string: return quote(expression.text);
    case Kind::variable:
    case Kind::target_variable: return expression.text;
    case Kind::wildcard: return "*";
    case Kind::unary: return prefix(sign, operand(operands[0], Level::unary));
    case Kind::binary: return infix(expression, level_of(expression), sign, tighter(level_of(expression)));
    case Kind::match: return infix(expression, Level::shift, sign, Level::postfix);
    case Kind::conditional:
      return fmt::format("{} ? {} : {}", operand(operands[0], Level::logical_or), to_text(operands[1]),
                         operand(operands[2], Level::conditional));
    case Kind::assign: return infix(expression, Level::logical_or, sign + "=", Level::assignment);
    case Kind::sample: return infix(expression, Level::logical_or, "<<<", Level::assignment);
    case Kind::pre_increment: return sign + sign + operand(operands[0], Level::address);
    case Kind::post_increment: return operand(operands[0], Level::address) + sign + sign;
    case Kind::element: return fmt::format("{}[{}]", to_text(operands[0]), listed(operands.subspan(1)));
    case Kind::membership:
      return fmt::format("[{}] in {}", listed(operands.subspan(1)), to_text(operands[0]));
    case Kind::call:
    case Kind::print: return fmt::format("{}({})", expression.text, listed(operands));
    case Kind::member: return operand(operands[0], Level::postfix) + "->" + expression.text;
    case Kind::subscript: {
      const std::string base = operand(operands[0], Level::postfix);
      const bool looks_like_array = operands[0].kind == Kind::variable;
      return fmt::format("{}[{}]", looks_like_array ? "(" + base + ")" : base, to_text(operands[1]));
    }
    case Kind::pretty_print: return to_text(operands[0]) + std::string(expression.number, '$');
    case Kind::address_of: return "&" + operand(operands[0], Level::postfix);
    case Kind::embedded_code: return "%{" + expression.text + "%}";
    default: return builtin_text(expression);
  }
}

std::string to_text(const Statement& statement) {
  StatementWriter writer;
  writer.write(statement);
  return std::move(writer.text);
}

std::string to_text(const ProbePoint& point) {
  std::string text;
  for (const PointComponent& component : point.components) {
    text += (text.empty() ? "" : ".") + component.name;
    if (component.argument.present()) text += "(" + to_text(component.argument) + ")";
  }
  if (point.optional) text += point.sufficient ? '!' : '?';
  if (point.condition.present()) text += " if (" + to_text(point.condition) + ")";
  return text;
}

std::string to_text(const Script& script) {
  std::string text;
  for (const EmbeddedCode& code : script.embedded_code) text += "%{" + code.text + "%}\n";
  for (const Global& global : script.globals) text += global_text(global) + "\n";
  for (const Function& function : script.functions) text += function_text(function) + "\n";
  for (const Alias& alias : script.aliases) text += alias_text(alias) + "\n";
  for (const Probe& probe : script.probes) {
    text += fmt::format("probe {} {}\n", joined<ProbePoint>(probe.points), to_text(probe.body));
  }
  return text;
}

}  // namespace spile::syntax
