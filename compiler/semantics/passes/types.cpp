// Every rule of the language says that two things have the same type. So things that must agree are merged
// into one set as the code is read, and a single reading settles everything, in whatever order.
#include "compiler/semantics/passes/types.hpp"

#include <fmt/core.h>

#include "compiler/semantics/program/format.hpp"
#include "compiler/semantics/program/intrinsics.hpp"
#include "compiler/semantics/sites/target_values.hpp"
#include "compiler/syntax/c_words.hpp"

namespace spile::semantics {
namespace {

using ir::Type;

class TypeSets {
 public:
  using Id = std::size_t;
  struct Set {
    Id parent;
    Type type;
    Location reason;         // what gave it its type
    bool is_blamed = false;  // it was in a message already
  };

  Id add(Type type = Type::nothing, Location reason = {}) {
    sets_.push_back({sets_.size(), type, reason});
    return sets_.size() - 1;
  }

  Set& operator[](Id id) {
    while (sets_[id].parent != id) id = sets_[id].parent = sets_[sets_[id].parent].parent;
    return sets_[id];
  }

  // Fails if the two have different types.
  bool merge(Id left, Id right) {
    Set& first = (*this)[left];
    Set& second = (*this)[right];
    if (first.type != Type::nothing && second.type != Type::nothing) return first.type == second.type;
    Set& kept = first.type != Type::nothing ? first : second;
    kept.is_blamed = first.is_blamed || second.is_blamed;
    first.parent = second.parent = kept.parent;
    return true;
  }

 private:
  std::vector<Set> sets_;
};

bool is_comparison(Operator op) { return op >= Operator::equal && op <= Operator::greater_equal; }
Type operand_type(Operator op) { return op == Operator::concatenate ? Type::string : Type::integer; }

// How to mend the commonest mismatches. `operation` is what `operand` belongs to, if that is an operator.
std::string fix_for(const Expression& operand, Type expected, Type found, const Expression* operation) {
  const Operator op = operation != nullptr ? operation->op : Operator::none;
  if (op == Operator::concatenate && is_access(operand) && &operand == operation->operands.data() &&
      operation->operands[1].kind == ExpressionKind::variable)
    return fmt::format("'.' joins strings; for a member, write ->{}", operation->operands[1].text);
  if (op == Operator::add && found == Type::string) return "to join strings, write '.' in place of '+'";
  if (is_comparison(op) && is_access(operation->operands[0]) && found == Type::string)
    return fix_for(operation->operands[0], found, expected, nullptr);
  if (expected != Type::string || found != Type::integer) return "";
  if (!is_access(operand)) return op == Operator::concatenate ? "sprint() turns a number into a string" : "";
  return fmt::format(
      "this is a number or an address; for the text there, write user_string({0}) or kernel_string({0})",
      operand.kind == ExpressionKind::target_variable ? operand.text : "...");
}

class Inference {
  using Id = TypeSets::Id;

 public:
  Inference(Program& program, source::Diagnostics& diagnostics)
      : program_(program), diagnostics_(diagnostics) {
    for (const Global& global : program.globals) {
      globals_.push_back(sets_.add(global.shape.type, global.location));
      for (const Type key : global.shape.keys) sets_.add(key, global.location);
    }
    for (const Procedure& procedure : program.procedures) {
      procedures_.push_back(sets_.add(procedure.result, procedure.location));
      for (const Local& local : procedure.locals) sets_.add(local.type, local.location);
    }
  }

  // Libraries go first, and functions before probes, so that a mismatch is blamed on the caller.
  void read_program() {
    for (const Procedure& procedure : program_.procedures) {
      if (procedure.is_live) find_aggregates(procedure.body);
    }
    for (const bool functions : {true, false}) {
      for (const Origin origin : {Origin::tapset, Origin::library, Origin::script}) {
        for (procedure_ = 0; procedure_ < procedures_.size(); ++procedure_) {
          const Procedure& procedure = program_.procedures[procedure_];
          if (!procedure.is_live || procedure.origin != origin || procedure.is_function != functions)
            continue;
          const AliasNotes through(diagnostics_, program_, procedure);
          check(procedure.body);
        }
      }
    }
    for (const auto& [result, location] : bare_returns_) {
      if (sets_[result].type == Type::nothing) continue;
      diagnostics_.error("missing-return-value", location,
                         fmt::format("this function must return a {}", type_name(sets_[result].type)),
                         {{sets_[result].reason, "its type was inferred here"}});
    }
  }

  // What the tapset leaves open is an integer: the code that would have told may not be in use.
  void report_unresolved() {
    for (const Need& need : needs_) {
      TypeSets::Set& set = sets_[need.set];
      if (set.type != Type::nothing || set.is_blamed || need.takes_any_type) continue;
      if (program_.origins.of(need.node->location) == Origin::tapset) continue;
      set.is_blamed = true;
      diagnostics_.error("unresolved-type", need.node->location,
                         fmt::format("unresolved type: nothing tells whether {} '{}' is a long or a string",
                                     need.what, need.node->text));
    }
    for (const Need& need : needs_) {
      if (sets_[need.set].type == Type::nothing) sets_[need.set].type = Type::integer;
    }
  }

  void store() {
    for (GlobalId id = 0; id < globals_.size(); ++id) {
      Id set = globals_[id];
      program_.globals[id].shape.type = sets_[set].type;
      for (Type& key : program_.globals[id].shape.keys) key = sets_[++set].type;
    }
    for (ProcedureId id = 0; id < procedures_.size(); ++id) {
      Id set = procedures_[id];
      program_.procedures[id].result = sets_[set].type;
      for (Local& local : program_.procedures[id].locals) local.type = sets_[++set].type;
    }
  }

 private:
  struct Need {
    Id set;
    const Expression* node;
    const char* what;
    bool takes_any_type = false;
  };

  Id needed(Id set, const Expression& node, const char* what) {
    needs_.push_back({set, &node, what});
    return set;
  }

  // Stands for the type of a mistake, and agrees with anything.
  Id mistake() {
    const Id set = sets_.add();
    sets_[set].is_blamed = true;
    return set;
  }

  void agree(Id expected, Id found, Location location, const Expression* operand = nullptr,
             const Expression* operation = nullptr) {
    if (sets_.merge(expected, found)) return;
    std::vector<source::Note> notes;
    for (const Id id : {expected, found}) {
      const TypeSets::Set& set = sets_[id];
      if (!set.reason.known() || set.reason == location) continue;
      notes.push_back({set.reason, fmt::format("the type {} comes from here", type_name(set.type))});
    }
    const std::string fix =
        operand ? fix_for(*operand, sets_[expected].type, sets_[found].type, operation) : "";
    if (!fix.empty()) notes.push_back({{}, fix});
    diagnostics_.error("type-mismatch", location,
                       fmt::format("type mismatch: expected {} but found {}", type_name(sets_[expected].type),
                                   type_name(sets_[found].type)),
                       std::move(notes));
  }

  void expect_set(const Expression& expression, Id expected, const Expression* operation = nullptr) {
    agree(expected, infer(expression), expression.location, &expression, operation);
  }
  void expect(const Expression& expression, Type type, const Expression* operation = nullptr) {
    if (expression.present()) expect_set(expression, sets_.add(type, expression.location), operation);
  }

  void find_aggregates(const Statement& body) {
    syntax::walk(body, [&](const Expression& expression) {
      if (expression.kind != ExpressionKind::sample && expression.kind != ExpressionKind::extract &&
          expression.kind != ExpressionKind::histogram) {
        return;
      }
      const Expression* variable = variable_under(expression.operands[0]);
      if (!variable || !is_global(*variable)) return;
      agree(sets_.add(Type::stats, variable->location), globals_[index_of(*variable)], variable->location);
    });
  }

  Id variable(const Expression& node) {
    const Id set = is_global(node) ? globals_[index_of(node)] : procedures_[procedure_] + 1 + index_of(node);
    return needed(set, node, "the variable");
  }

  // A mistake in the number of keys was reported when names were bound.
  Id key(const Expression& array, std::size_t index) {
    if (array.kind == ExpressionKind::histogram) return sets_.add(Type::integer, array.location);
    if (!is_global(array) || index >= program_.globals[index_of(array)].shape.keys.size()) return mistake();
    return needed(globals_[index_of(array)] + 1 + index, array, "a key of");
  }

  // The type that is stored in a variable, or in the elements of an array or histogram.
  Id stored(const Expression& node) {
    if (node.kind == ExpressionKind::variable) {
      if (is_global(node)) {
        for (std::size_t n = 0; n < program_.globals[index_of(node)].shape.keys.size(); ++n) key(node, n);
      }
      return variable(node);
    }
    if (node.kind == ExpressionKind::histogram) return infer(node);
    if (node.kind != ExpressionKind::element && node.kind != ExpressionKind::membership) return infer(node);
    for (std::size_t n = 1; n < node.operands.size(); ++n) {
      expect_set(node.operands[n], key(node.operands[0], n - 1));
    }
    return stored(node.operands[0]);
  }

  Id plain_value(Id set, const Expression& node) {
    if (sets_[set].type != Type::stats) return set;
    const Expression& name = *variable_under(node);
    diagnostics_.error("aggregate-as-value", name.location,
                       fmt::format("'{}' is an aggregate: add to it with <<<, and read it with @count, @sum "
                                   "and the like",
                                   name.text),
                       {{sets_[set].reason, "it is used as an aggregate here"}});
    return mistake();
  }

  void expect_aggregate(const Expression& node) {
    const Expression* name = variable_under(node);
    const bool is_bucket =
        node.kind == ExpressionKind::element && node.operands[0].kind != ExpressionKind::variable;
    const Id set = stored(node);
    if (name && is_global(*name) && !is_bucket) return;
    if (sets_[set].is_blamed) return;
    sets_[set].is_blamed = true;
    diagnostics_.error("not-an-aggregate", node.location,
                       "an aggregate must be a global, or an element of a global array");
  }

  void check(const Statement& statement) {
    const std::vector<Expression>& expressions = statement.expressions;
    const Id result = procedures_[procedure_];
    switch (statement.kind) {
      case StatementKind::expression: discard(expressions[0]); break;
      case StatementKind::if_else: expect(expressions[0], Type::integer); break;
      case StatementKind::loop:
        discard(expressions[0]);
        expect(expressions[1], Type::integer);
        discard(expressions[2]);
        break;
      case StatementKind::foreach: check_foreach(*statement.header); break;
      case StatementKind::try_catch:
        if (!expressions.empty()) expect(expressions[0], Type::string);
        break;
      case StatementKind::return_value:
        if (expressions.empty()) {
          bare_returns_.emplace_back(result, statement.location);
        } else {
          expect_set(expressions[0], result);
        }
        break;
      case StatementKind::next:
        if (!expressions.empty()) agree(result, call(expressions[0]), statement.location);
        break;
      case StatementKind::delete_value: check_delete(expressions[0]); break;
      default: break;
    }
    for (const Statement& child : statement.children) check(child);
  }

  // Emptying a variable works for any type. The code that would have told it may be for another kernel.
  void check_delete(const Expression& target) {
    const std::size_t first = needs_.size();
    stored(target);
    if (target.kind != ExpressionKind::variable) return;
    for (std::size_t n = first; n < needs_.size(); ++n) needs_[n].takes_any_type = true;
  }

  void check_foreach(const syntax::ForeachHeader& header) {
    const Id element = stored(header.array);
    for (std::size_t n = 0; n < header.keys.size(); ++n) expect_set(header.keys[n], key(header.array, n));
    for (std::size_t n = 0; n < header.slice.size(); ++n) expect_set(header.slice[n], key(header.array, n));
    expect(header.limit, Type::integer);
    if (header.value.present()) expect_set(header.value, plain_value(element, header.array));
    if (header.sort_extractor == syntax::Extractor::percentile) {
      diagnostics_.error(
          "sort-by-percentile", header.array.location,
          "a loop cannot sort by @percentile; store the percentiles in an array, and sort that");
    } else if (header.sort_extractor != syntax::Extractor::none && sets_[element].type != Type::stats) {
      diagnostics_.error("sort-needs-aggregates", header.array.location,
                         fmt::format("only an array of aggregates can be sorted by {}",
                                     syntax::spelling(header.sort_extractor)));
    }
  }

  // A function whose result is not wanted need not have one.
  void discard(const Expression& expression) {
    if (expression.kind == ExpressionKind::call) {
      call(expression);
    } else if (expression.kind == ExpressionKind::conditional) {
      expect(expression.operands[0], Type::integer);
      discard(expression.operands[1]);
      discard(expression.operands[2]);
    } else {
      infer(expression);
    }
  }

  Id call(const Expression& node) {
    const std::vector<Expression>& arguments = node.operands;
    if (const auto callee = called_procedure(node)) {
      for (std::size_t n = 0; n < arguments.size(); ++n)
        expect_set(arguments[n], procedures_[*callee] + 1 + n);
      return procedures_[*callee];
    }
    const Intrinsic* intrinsic = called_intrinsic(node);
    for (std::size_t n = 0; n < arguments.size(); ++n) {
      expect(arguments[n], intrinsic ? intrinsic->parameters[n] : Type::nothing);
    }
    if (!intrinsic) return mistake();
    return sets_.add(intrinsic->result == Type::string ? Type::string : Type::integer, node.location);
  }

  Type print(const Expression& node) {
    const syntax::PrintStyle style = *syntax::print_style(node.text);
    std::vector<Type> types(node.operands.size(), style.character ? Type::integer : Type::nothing);
    const ParsedFormat format = style.format ? parse_format(node.operands[0].text) : ParsedFormat{};
    if (style.format && format.error.empty()) {
      const std::vector<Type> wanted = argument_types(format.pieces);
      if (wanted.size() == types.size() - 1) {
        std::copy(wanted.begin(), wanted.end(), types.begin() + 1);
      } else {
        diagnostics_.error("wrong-format-arguments", node.location,
                           fmt::format("the format takes {} argument{}, but is given {}", wanted.size(),
                                       wanted.size() == 1 ? "" : "s", types.size() - 1));
      }
    }
    for (std::size_t n = 0; n < types.size(); ++n) expect(node.operands[n], types[n]);
    return style.to_string ? Type::string : Type::integer;
  }

  Type access(const Expression& node) {
    const AccessPath path = path_of(node);
    const Expression& root = *path.root;
    if (root.kind == ExpressionKind::cast) expect(root.operands[0], Type::integer);
    if (is_computed_root(root)) expect(root, Type::integer);
    for (const Expression* step : path.steps) {
      if (step->kind == ExpressionKind::subscript) expect(step->operands[1], Type::integer);
    }
    return access_type(node);
  }

  Id infer(const Expression& node) {
    const std::vector<Expression>& operands = node.operands;
    switch (node.kind) {
      case ExpressionKind::absent:
      case ExpressionKind::wildcard: return sets_.add();
      case ExpressionKind::variable:
      case ExpressionKind::element: return plain_value(stored(node), node);
      case ExpressionKind::call: return needed(call(node), node, "the result of");
      case ExpressionKind::entry: return infer(operands[0]);
      case ExpressionKind::conditional: {
        expect(operands[0], Type::integer);
        const Id set = infer(operands[1]);
        expect_set(operands[2], set);
        return set;
      }
      case ExpressionKind::assign:
        if (node.op == Operator::none) {
          const Id set = infer(operands[0]);
          expect_set(operands[1], set);
          return set;
        }
        break;
      default: break;
    }
    return sets_.add(fixed_type(node), node.location);
  }

  // For the nodes whose type does not depend on that of their operands.
  Type fixed_type(const Expression& node) {
    const std::vector<Expression>& operands = node.operands;
    if (is_access(node)) return access(node);
    switch (node.kind) {
      case ExpressionKind::string: return Type::string;
      case ExpressionKind::print: return print(node);
      case ExpressionKind::embedded_code:
        return syntax::has_annotation(node.text, "string") ? Type::string : Type::integer;
      case ExpressionKind::enum_name: expect(operands[0], Type::integer); return Type::string;
      case ExpressionKind::match: expect(operands[0], Type::string); break;
      case ExpressionKind::membership: stored(node); break;
      case ExpressionKind::sample:
      case ExpressionKind::extract:
        for (std::size_t n = 1; n < operands.size(); ++n) expect(operands[n], Type::integer);
        [[fallthrough]];
      case ExpressionKind::histogram: expect_aggregate(operands[0]); break;
      case ExpressionKind::kernel_deref:
      case ExpressionKind::user_deref: expect(operands[1], Type::integer); break;
      case ExpressionKind::unary:
      case ExpressionKind::binary:
      case ExpressionKind::assign:
      case ExpressionKind::pre_increment:
      case ExpressionKind::post_increment:
        if (is_comparison(node.op)) {
          expect_set(operands[1], infer(operands[0]), &node);
          break;
        }
        for (const Expression& operand : operands) expect(operand, operand_type(node.op), &node);
        return operand_type(node.op);
      default: break;
    }
    return Type::integer;
  }

  Program& program_;
  source::Diagnostics& diagnostics_;
  TypeSets sets_;
  std::vector<Id> globals_;     // the set of each one's values; those of its keys follow
  std::vector<Id> procedures_;  // the set of each one's result; those of its locals follow
  std::vector<Need> needs_;
  std::vector<std::pair<Id, Location>> bare_returns_;
  ProcedureId procedure_ = 0;
};

}  // namespace

void infer_types(Program& program, source::Diagnostics& diagnostics, Typing typing) {
  Inference inference(program, diagnostics);
  inference.read_program();
  if (typing == Typing::complete) inference.report_unresolved();
  inference.store();
}

bool gives_string(const Expression& expression, const Procedure& procedure, const Program& program) {
  const auto like = [&](std::size_t operand) {
    return gives_string(expression.operands[operand], procedure, program);
  };
  switch (expression.kind) {
    case ExpressionKind::string:
    case ExpressionKind::enum_name: return true;
    case ExpressionKind::variable: {
      const std::size_t index = index_of(expression);
      return (is_global(expression) ? program.globals[index].shape.type : procedure.locals[index].type) ==
             Type::string;
    }
    case ExpressionKind::embedded_code: return syntax::has_annotation(expression.text, "string");
    case ExpressionKind::binary: return expression.op == Operator::concatenate;
    case ExpressionKind::assign:
    case ExpressionKind::element:
    case ExpressionKind::entry: return like(0);
    case ExpressionKind::conditional: return like(1);
    case ExpressionKind::print: return syntax::print_style(expression.text)->to_string;
    case ExpressionKind::call: {
      const auto callee = called_procedure(expression);
      return (callee ? program.procedures[*callee].result : called_intrinsic(expression)->result) ==
             Type::string;
    }
    default: return access_type(expression) == Type::string;
  }
}

}  // namespace spile::semantics
