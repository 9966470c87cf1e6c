#include "compiler/syntax/expression_builder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "compiler/syntax/builtins.hpp"

namespace spile::syntax {
namespace {

using Kind = ExpressionKind;

constexpr int max_nesting_cost = 1000;

// Like C, but a value above 2^63 wraps around.
std::optional<std::uint64_t> parse_number(std::string_view text) {
  int base = text.starts_with('0') ? 8 : 10;
  if (text.starts_with("0x") || text.starts_with("0X")) {
    base = 16;
    text.remove_prefix(2);
  }
  std::uint64_t value = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (failure != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::int64_t negated(std::int64_t value) {
  return static_cast<std::int64_t>(-static_cast<std::uint64_t>(value));
}

Operator operator_of(Kind kind, std::string_view text) {
  switch (kind) {
    case Kind::unary: return unary_operator(text);
    case Kind::binary:
    case Kind::match: return binary_operator(text);
    case Kind::assign:
    case Kind::pre_increment:
    case Kind::post_increment: return binary_operator(text.substr(0, text.size() - 1));
    default: return Operator::none;
  }
}

bool takes_histogram(const Expression& parent) {
  if (parent.kind == Kind::membership) return true;
  if (!parent.operands.empty()) return false;
  return parent.kind == Kind::element || (parent.kind == Kind::print && !print_style(parent.text)->character);
}

// What the argument should have been, or null if it suits the parameter.
const char* mismatch(char parameter, const Expression& argument) {
  switch (parameter) {
    case 's': return argument.kind == Kind::string ? nullptr : "a literal string";
    case 'n': return argument.kind == Kind::number ? nullptr : "a literal number";
    case 'v':
      return argument.kind == Kind::variable || argument.kind == Kind::target_variable ? nullptr : "a name";
    default: return nullptr;
  }
}

}  // namespace

ExpressionBuilder::ExpressionBuilder(source::Diagnostics& diagnostics, Dialect dialect)
    : diagnostics_(diagnostics), dialect_(dialect) {}

void ExpressionBuilder::error(const char* id, Location location, std::string message,
                              std::vector<source::Note> notes) {
  diagnostics_.parse_error(id, location, std::move(message), std::move(notes));
}

void ExpressionBuilder::need_guru(std::string_view what) {
  if (dialect_.privileged) return;
  error("needs-guru", last().location, fmt::format("{} in unprivileged script; need stap -g", what));
}

void ExpressionBuilder::reset() {
  stack_.clear();
  nesting_ = 0;
}

void ExpressionBuilder::descend(int cost, const Token& at) {
  nesting_ += cost;
  if (nesting_ <= max_nesting_cost) return;
  error("too-deep", at.location, "this code is nested too deeply");
  throw ItemAbandoned{};
}

Expression ExpressionBuilder::pop() {
  Expression node = std::move(top());
  stack_.pop_back();
  return node;
}

Expression ExpressionBuilder::pop_value() {
  refuse_histogram(top());
  return pop();
}

void ExpressionBuilder::refuse_histogram(const Expression& value) {
  if (value.kind != Kind::histogram) return;
  error("bare-histogram", value.location, "a histogram can only be printed by itself, indexed or iterated");
}

void ExpressionBuilder::start(Kind kind) {
  stack_.push_back(
      {{.kind = kind, .op = operator_of(kind, last().text), .location = last().location}, 1, last_});
  if (kind == Kind::embedded_code) need_guru("embedded expression code");
  if (kind == Kind::embedded_code || kind == Kind::string || kind == Kind::variable) top().text = last().text;
}

void ExpressionBuilder::adopt(Unfinished operand) {
  if (!takes_histogram(top())) refuse_histogram(operand.node);
  stack_.back().depth = std::max(stack_.back().depth, operand.depth + 1);
  if (stack_.back().depth + nesting_ > max_tree_depth) {
    error("too-long", top().location, "this expression is too long; split it into several statements");
    throw ItemAbandoned{};
  }
  top().operands.push_back(std::move(operand.node));
}

void ExpressionBuilder::wrap(Kind kind) {
  if ((kind == Kind::member || kind == Kind::subscript) && top().kind == Kind::pretty_print) {
    error("member-of-pretty-print", last().location, "'->' and '[' cannot follow a pretty-printing '$'");
  }
  Unfinished operand = std::move(stack_.back());
  stack_.pop_back();
  start(kind);
  if (kind == Kind::element) top().location = operand.node.location;
  adopt(std::move(operand));
}

void ExpressionBuilder::attach() {
  Unfinished operand = std::move(stack_.back());
  stack_.pop_back();
  adopt(std::move(operand));
}

void ExpressionBuilder::start_number() {
  start(Kind::number);
  if (const auto value = parse_number(last().text)) {
    top().number = static_cast<std::int64_t>(*value);
  } else {
    error("bad-number", last().location, fmt::format("number '{}' is invalid or out of range", last().text));
  }
}

void ExpressionBuilder::start_negative_number() {
  start_number();
  top().number = negated(top().number);
  if (top().number <= 0) return;
  error("bad-number", last().location, fmt::format("number '-{}' is out of range", last().text));
}

void ExpressionBuilder::extend_string() { top().text += last().text; }

void ExpressionBuilder::finish_unary() {
  attach();
  if (top().op != Operator::negate || top().operands[0].kind != Kind::number) return;
  top() = {.kind = Kind::number, .location = top().location, .number = negated(top().operands[0].number)};
}

// The lexer takes the dollars of pretty-printing as part of the name before them.
void ExpressionBuilder::split_dollars() {
  std::string& name = top().text;
  const std::size_t length = name.find_last_not_of('$') + 1;
  const std::size_t dollars = name.size() - length;
  if (length == 0 || dollars == 0) return;
  name.resize(length);
  wrap(Kind::pretty_print);
  top().number = dollars;
}

void ExpressionBuilder::start_target_variable() {
  start(Kind::target_variable);
  top().text = last().text;
  split_dollars();
}

void ExpressionBuilder::name_member() {
  top().text = last().text;
  split_dollars();
}

void ExpressionBuilder::add_pretty_print() {
  wrap(Kind::pretty_print);
  top().number = last().text.size();
}

bool ExpressionBuilder::is_target_value() const {
  const Kind kind = top().kind;
  return kind == Kind::target_variable || kind == Kind::cast || kind == Kind::global_variable ||
         kind == Kind::member || kind == Kind::subscript;
}

void ExpressionBuilder::start_builtin() {
  const Builtin& builtin = *find_builtin(last().text);
  start(builtin.kind);
  top().extractor = builtin.extractor;
  if (builtin.needs_guru) need_guru(builtin.name);
}

void ExpressionBuilder::finish_builtin() {
  const Builtin& builtin = *find_builtin(stack_.back().token->text);
  Expression& node = top();
  const std::size_t most = builtin.parameters.size();
  if (node.operands.size() < builtin.required || node.operands.size() > most) {
    const std::string least = builtin.required < most ? fmt::format("{} to ", builtin.required) : "";
    error("operator-arguments", node.location,
          fmt::format("{} takes {}{} argument{}, not {}", builtin.name, least, most, most == 1 ? "" : "s",
                      node.operands.size()));
    return;
  }
  for (std::size_t i = 0; i < node.operands.size(); ++i) {
    if (const char* wanted = mismatch(builtin.parameters[i], node.operands[i])) {
      error("operator-arguments", node.operands[i].location,
            fmt::format("argument {} of {} must be {}", i + 1, builtin.name, wanted));
    }
  }
  if (node.kind == Kind::probe_write) {
    node.text = node.operands.back().text;
    node.operands.pop_back();
  } else if (node.extractor == Extractor::variance && node.operands.size() == 2) {
    node.number = node.operands.back().number;
    node.operands.pop_back();
  }
}

void ExpressionBuilder::make_call() { top().kind = print_style(top().text) ? Kind::print : Kind::call; }

void ExpressionBuilder::finish_call() {
  const Expression& call = top();
  if (call.kind != Kind::print) return;
  const PrintStyle style = *print_style(call.text);
  const auto& arguments = call.operands;
  const auto refuse = [&](std::string_view needs) {
    error("print-arguments", call.location, fmt::format("{} needs {}", call.text, needs));
  };
  if ((style.format || style.delimiter) && (arguments.empty() || arguments[0].kind != Kind::string)) {
    refuse(style.format ? "a literal string as its format" : "a literal string as its delimiter");
  } else if (style.delimiter && arguments.size() < 3) {
    refuse("at least two values after its delimiter");
  } else if (arguments.empty() && !style.newline) {
    refuse("a value to print");
  } else if (arguments.size() > 1) {
    refuse_histogram(arguments[0]);
  }
}

void ExpressionBuilder::check_array() {
  if (top().kind == Kind::variable || top().kind == Kind::histogram) return;
  error("not-an-array", top().location, "expected an array or a histogram");
}

// The array is read last, but is the first operand.
void ExpressionBuilder::finish_membership() {
  for (const Expression& key : stack_[stack_.size() - 2].node.operands) refuse_histogram(key);
  attach();
  auto& operands = top().operands;
  std::rotate(operands.begin(), operands.end() - 1, operands.end());
}

bool ExpressionBuilder::has_lone_key() const {
  return top().operands.size() == 1 && top().operands[0].kind != Kind::wildcard;
}

// SystemTap reads `[a]` with no `in` after it as `a`.
void ExpressionBuilder::finish_lone_key() {
  Expression key = std::move(top().operands[0]);
  top() = std::move(key);
}

}  // namespace spile::syntax
