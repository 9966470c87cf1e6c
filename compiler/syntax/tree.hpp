// The syntax tree of the SystemTap language. Nodes are plain values: a copy is a deep copy.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/source/sources.hpp"

namespace spile::syntax {

using source::Location;

// The parser refuses a deeper tree, so that later passes may recurse over it.
inline constexpr std::uint32_t max_tree_depth = 4000;

enum class Operator : std::uint8_t {
  // clang-format off
  none,
  plus, negate, logical_not, bit_not,
  add, subtract, multiply, divide, remainder, shift_left, shift_right, shift_right_unsigned,
  bit_and, bit_or, bit_xor, concatenate,
  equal, not_equal, less, less_equal, greater, greater_equal, logical_and, logical_or,
  matches, not_matches,
  // clang-format on
};
std::string_view spelling(Operator op);

enum class Extractor : std::uint8_t { none, count, sum, min, max, average, variance, percentile };
std::string_view spelling(Extractor extractor);  // with its '@'

// Each comment gives (operands), then the other fields that the kind uses. An operand in [brackets] may
// be missing from the end. Parentheses leave no node. @choose_defined is a macro of the tapset.
enum class ExpressionKind : std::uint8_t {
  absent,    // stands for an optional part that was left out
  number,    // number
  string,    // text: with escapes decoded and neighbouring literals joined; may hold a NUL
  variable,  // text
  wildcard,  // the `*` among the keys of `element`, `membership` or a foreach slice

  unary,           // (value); op
  binary,          // (left, right); op, including && and ||
  match,           // (subject, pattern: string); op: matches or not_matches
  conditional,     // (condition, if_true, if_false)
  assign,          // (target, value); op: none for `=`, add for `+=`, and so on
  sample,          // (target, value): `<<<`
  pre_increment,   // (target); op: add or subtract
  post_increment,  // likewise

  element,     // (array: variable or histogram, keys...)
  membership,  // (array: variable, keys...): `[keys] in array`
  call,        // (arguments...); text: the function
  print,       // (arguments...); text: see print_style(). A format or delimiter comes first, as a string.
  extract,     // (aggregate, and for @percentile: part, [whole]); extractor; number: the shift of @variance,
               // else 0
  histogram,   // (aggregate) for @hist_log; (aggregate, low, high, step: numbers) for @hist_linear

  // Values of the probed program. `&$a->b[1]` is address_of(subscript(member(target_variable))).
  target_variable,  // text: "$name" or "$$vars", without the dollars of pretty-printing
  cast,             // (value, type: string, [module: string])
  global_variable,  // (name: string, [module: string]): @var
  member,           // (base); text. The base may be any expression, which is an automatic cast.
  subscript,        // (base, index)
  pretty_print,     // (base); number: how many dollars
  address_of,       // (base)
  defined,          // (expression)
  entry,            // (expression)
  probe_write,      // text: the variable in @probewrite(NAME)
  perf_counter,     // (name: string)
  constant,         // (name: string): @const
  enum_value,       // (name: string, [module: string]): @enum
  enum_name,        // (value, [type: string, [module: string]]): @enumname
  kernel_register,  // (number: number): @kregister
  user_register,    // likewise
  kernel_deref,     // (size: number, address): @kderef
  user_deref,       // likewise

  embedded_code,  // text: the C between %{ and %}
};

struct Expression {
  using Kind = ExpressionKind;
  Kind kind = Kind::absent;
  Operator op = Operator::none;
  Extractor extractor = Extractor::none;
  Location location;  // of its operator, or else of its first token
  std::int64_t number = 0;
  std::string text;
  std::vector<Expression> operands;

  [[nodiscard]] bool present() const { return kind != Kind::absent; }
};

struct PrintStyle {
  bool to_string = false;  // sprint...
  bool format = false;     // ...f
  bool delimiter = false;  // ...d
  bool newline = false;    // ...ln
  bool character = false;  // print_char
};
// Nothing when the name is not of the print family.
std::optional<PrintStyle> print_style(std::string_view name);

// foreach (value = [keys] in array[slice] limit N)
struct ForeachHeader {
  Expression value;               // a variable, or absent
  std::vector<Expression> keys;   // variables
  Expression array;               // a variable or a histogram
  std::vector<Expression> slice;  // empty for the whole array
  Expression limit;               // or absent

  int sort_direction = 0;  // 1 ascending, -1 descending, 0 unsorted
  int sort_key = -1;       // which key, from 0, or -1 for the value
  Extractor sort_extractor = Extractor::none;
};

// Each comment gives (expressions) and {children}.
enum class StatementKind : std::uint8_t {
  block,          // {statements...}; a lone `;` is an empty block
  expression,     // (expression)
  if_else,        // (condition) {then, [otherwise]}
  loop,           // (start, condition, step), each possibly absent, {body}: both `for` and `while`
  foreach,        // header, {body}
  try_catch,      // ([message: variable]) {attempt, handler}
  return_value,   // ([value])
  delete_value,   // (target)
  next,           //
  break_loop,     //
  continue_loop,  //
  embedded_code,  // text; only as the whole body of a function
};

struct Statement {
  using Kind = StatementKind;
  Kind kind = Kind::block;
  Location location;
  std::vector<Expression> expressions;
  std::vector<Statement> children;
  std::optional<ForeachHeader> header;
  std::string text;
};

struct PointComponent {
  std::string name;     // may hold `*` and `**`
  Expression argument;  // a number, a string, or absent
  Location location;
};

// Brace lists are already expanded: `a.{b,c}` is two points.
struct ProbePoint {
  std::vector<PointComponent> components;
  bool optional = false;    // `?` or `!`
  bool sufficient = false;  // `!`
  Expression condition;     // of `if (...)`, or absent
  Location location;
};

struct Probe {
  std::vector<ProbePoint> points;
  Statement body;
  Location location;
};

// `probe names = points {prologue}`, `... += points {epilogue}` or `... = points {prologue}, {epilogue}`
struct Alias {
  std::vector<ProbePoint> names;
  std::vector<ProbePoint> points;
  Statement prologue, epilogue;  // blocks, empty when left out
  Location location;
};

enum class TypeName : std::uint8_t { unspecified, integer, string };

struct Parameter {
  std::string name;
  TypeName type = TypeName::unspecified;
  Location location;
};

struct Function {
  std::string name;
  TypeName result = TypeName::unspecified;
  std::vector<Parameter> parameters;
  std::optional<std::int64_t> priority;  // among overloads; lower runs first
  bool is_private = false;
  Statement body;
  Location location;  // of its name
};

struct Global {
  std::string name;
  bool is_private = false;
  bool wraps = false;     // `%`
  std::int64_t size = 0;  // 0 when not given
  Expression initial;     // a number, a string, or absent
  Location location;
};

struct EmbeddedCode {
  std::string text;
  Location location;
};

// One file. Each list is in the order of the source.
struct Script {
  std::vector<EmbeddedCode> embedded_code;
  std::vector<Global> globals;
  std::vector<Function> functions;
  std::vector<Alias> aliases;
  std::vector<Probe> probes;
};

// Calls `visit` on each present expression directly in a statement, which may be const or not.
template <typename AnyStatement, typename Visit>
void for_each_expression(AnyStatement& statement, Visit&& visit) {
  const auto visit_present = [&](auto& expression) {
    if (expression.present()) visit(expression);
  };
  for (auto& expression : statement.expressions) visit_present(expression);
  if (!statement.header) return;
  visit_present(statement.header->array);
  for (auto& key : statement.header->slice) visit(key);
  visit_present(statement.header->limit);
  for (auto& key : statement.header->keys) visit(key);
  visit_present(statement.header->value);
}

// Calls `visit` on each direct child of an expression or a statement, expressions first.
template <typename Node, typename Visit>
void for_each_child(Node& node, Visit&& visit) {
  if constexpr (requires { node.operands; }) {
    for (auto& operand : node.operands) visit(operand);
  } else {
    for_each_expression(node, visit);
    for (auto& child : node.children) visit(child);
  }
}

// Calls `visit` on the node and everything below it, parents first, skipping the kind of node (expression
// or statement) that it does not take.
template <typename Node, typename Visit>
void walk(Node& node, Visit&& visit) {
  if constexpr (requires { visit(node); }) visit(node);
  for_each_child(node, [&](auto& child) { walk(child, visit); });
}

// Whether two trees are the same apart from their locations.
bool same_tree(const Expression& left, const Expression& right);
bool same_tree(const Statement& left, const Statement& right);
bool same_tree(const Script& left, const Script& right);

}  // namespace spile::syntax
