// The language's grammar. `a > b` commits: once `a` has matched, a failure of `b` is a mistake, which is
// reported under the name of `b`. Every action comes after the token that commits its alternative.
#include "compiler/syntax/grammar.hpp"

#include "compiler/syntax/builtins.hpp"
#include "compiler/syntax/token_parsers.hpp"

namespace spile::syntax {
namespace grammar {
namespace {

using B = ScriptBuilder;
using E = ExpressionKind;
using S = StatementKind;
using T = Token::Kind;

// Tokens

template <T kind>
bool is_a(const Token& token) {
  return token.kind == kind;
}

bool is_assignment(const Token& token) {
  return token.is("=") || token.is("+=") || token.is("-=") || token.is("*=") || token.is("/=") ||
         token.is("%=") || token.is("<<=") || token.is(">>=") || token.is("&=") || token.is("^=") ||
         token.is("|=") || token.is(".=");
}
bool is_type(const Token& token) { return token.is("long") || token.is("string"); }
bool is_name_part(const Token& token) { return token.is_word() || token.is("*"); }
bool is_builtin(const Token& token) { return token.kind == T::at_name && find_builtin(token.text); }

constexpr Terminal name{"a name", is_a<T::name>};
constexpr Terminal target_name{"a context variable", is_a<T::target_name>};
constexpr Terminal number_token{"a number", is_a<T::number>};
constexpr Terminal string_token{"a string", is_a<T::string>};
constexpr Terminal embedded_code{"embedded code", is_a<T::embedded_code>};
constexpr Terminal assignment_sign{"an assignment", is_assignment};
constexpr Terminal type_name{"'long' or 'string'", is_type};
constexpr Terminal builtin_name{"an operator", is_builtin};
constexpr Terminal name_part{"a name", is_name_part};
constexpr Terminal touching_name_part{"a name",
                                      [](const Token& t) { return t.touches_previous && is_name_part(t); }};
constexpr Terminal member_name{"the name of a member", [](const Token& t) { return t.is_word(); }};
constexpr Terminal function_name{"the function's name",
                                 [](const Token& t) { return t.kind == T::name || is_type(t); }};
constexpr Terminal print_name{"a name",
                              [](const Token& t) { return t.kind == T::name && print_style(t.text); }};
constexpr Terminal sort_sign{"'+' or '-'", [](const Token& t) { return t.is("+") || t.is("-"); }};
constexpr Terminal increment_sign{"'++' or '--'", [](const Token& t) { return t.is("++") || t.is("--"); }};
constexpr Terminal extractor_name{
    "an extractor", [](const Token& t) { return is_builtin(t) && find_builtin(t.text)->kind == E::extract; }};
constexpr Terminal dollars{"'$'", [](const Token& t) {
                             return t.kind == T::target_name &&
                                    t.text.find_first_not_of('$') == std::string::npos;
                           }};

// Closing brackets, named for what else could have come.
constexpr Terminal end_of_arguments{"',' or ')'", [](const Token& t) { return t.is(")"); }};
constexpr Terminal end_of_keys{"',' or ']'", [](const Token& t) { return t.is("]"); }};
constexpr Terminal end_of_brace_list{"',' or '}'", [](const Token& t) { return t.is("}"); }};
constexpr Terminal end_of_block{"a statement or '}'", [](const Token& t) { return t.is("}"); }};

// Expressions. Each rule leaves one more node on the builder's stack.

template <E kind>
constexpr Step start = act<&B::start, kind>;
template <E kind>
constexpr Step wrap = act<&B::wrap, kind>;
constexpr Step attach = act<&B::attach>;

// A level of brackets passes through every rule of precedence, so it takes several times the stack.
constexpr int bracket_cost = 4;

constexpr const char* an_expression = "an expression";
constexpr x3::rule<struct ExpressionRule> expression = an_expression;
constexpr x3::rule<struct Assignment> assignment = an_expression;
constexpr x3::rule<struct Ternary> ternary = an_expression;
constexpr x3::rule<struct TernaryEnd> ternary_end = an_expression;
constexpr x3::rule<struct LogicalOr> logical_or = an_expression;
constexpr x3::rule<struct LogicalAnd> logical_and = an_expression;
constexpr x3::rule<struct BitOr> bit_or = an_expression;
constexpr x3::rule<struct BitXor> bit_xor = an_expression;
constexpr x3::rule<struct BitAnd> bit_and = an_expression;
constexpr x3::rule<struct Membership> membership = an_expression;
constexpr x3::rule<struct Comparison> comparison = an_expression;
constexpr x3::rule<struct Shift> shift = an_expression;
constexpr x3::rule<struct Concatenation> concatenation = an_expression;
constexpr x3::rule<struct Sum> sum = an_expression;
constexpr x3::rule<struct Product> product = an_expression;
constexpr x3::rule<struct Unary> unary = an_expression;
constexpr x3::rule<struct Address> address = an_expression;
constexpr x3::rule<struct Postfix> postfix = an_expression;
constexpr x3::rule<struct Primary> primary = an_expression;
constexpr x3::rule<struct BuiltinRule> builtin = "an operator";
constexpr x3::rule<struct Key> key = "an expression or '*'";
constexpr x3::rule<struct Keys> keys = "an expression or '*'";
constexpr x3::rule<struct AfterKeys> after_keys = "'in'";
constexpr x3::rule<struct Array> array = "an array";
constexpr x3::rule<struct ArgumentList> arguments = "'('";
constexpr x3::rule<struct Variable> variable = "a variable";
constexpr x3::rule<struct String> string = "a literal string";
constexpr x3::rule<struct Number> number = "a literal number";
constexpr x3::rule<struct Literal> literal = "a literal string or number";

template <typename Sign, typename Operand>
constexpr auto left_to_right(const Sign& sign, const Operand& operand) {
  return operand >> *(sign > wrap<E::binary> > operand > attach);
}

constexpr auto expression_def = Nested(bracket_cost, assignment);
constexpr auto assignment_def = ternary >> -((assignment_sign >> wrap<E::assign> |
                                              "<<<"_t >> wrap<E::sample>) > expression > attach);
constexpr auto ternary_def = logical_or >> -("?"_t > wrap<E::conditional> > expression > attach > ":"_t >
                                             ternary_end > attach);
constexpr auto ternary_end_def = Nested(1, when<&B::assignment_ends_ternary> >> assignment | ternary);
constexpr auto logical_or_def = left_to_right("||"_t, logical_and);
constexpr auto logical_and_def = left_to_right("&&"_t, bit_or);
constexpr auto bit_or_def = left_to_right("|"_t, bit_xor);
constexpr auto bit_xor_def = left_to_right("^"_t, bit_and);
constexpr auto bit_and_def = left_to_right("&"_t, membership);

constexpr auto membership_def = ("["_t > start<E::membership> > keys > after_keys) |
                                comparison >>
                                    -("in"_t > wrap<E::membership> > array > act<&B::finish_membership>);
constexpr auto after_keys_def =
    ("in"_t > array > act<&B::finish_membership>) | when<&B::has_lone_key> >> act<&B::finish_lone_key>;
constexpr auto array_def = variable | builtin >> act<&B::check_array>;
constexpr auto key_def = "*"_t >> start<E::wildcard> | expression;
constexpr auto keys_def = key > attach > *(","_t > key > attach) > end_of_keys;

constexpr auto relation = "=="_t | "!="_t | "<"_t | "<="_t | ">"_t | ">="_t;
constexpr auto comparison_def = shift >> ((("=~"_t | "!~"_t) > wrap<E::match> > string > attach) |
                                          *(relation > wrap<E::binary> > shift > attach));
constexpr auto shift_def = left_to_right("<<"_t | ">>"_t | ">>>"_t, concatenation);
constexpr auto concatenation_def = left_to_right("."_t, sum);
constexpr auto sum_def = left_to_right("+"_t | "-"_t, product);
constexpr auto product_def = left_to_right("*"_t | "/"_t | "%"_t, unary);

constexpr auto unary_def =
    Nested(1, (("+"_t | "-"_t | "!"_t | "~"_t) > start<E::unary> > unary > act<&B::finish_unary>) |
                  (increment_sign > start<E::pre_increment> > address > attach) |
                  address >> -(increment_sign >> wrap<E::post_increment>));
constexpr auto address_def = ("&"_t > start<E::address_of> > postfix > attach) | postfix;
constexpr auto postfix_def = primary >> *(("->"_t > wrap<E::member> > member_name > act<&B::name_member>) |
                                          ("["_t > wrap<E::subscript> > expression > attach > "]"_t) |
                                          when<&B::is_target_value> >> dollars >> act<&B::add_pretty_print>);

constexpr auto call = act<&B::make_call> > arguments > act<&B::finish_call>;
constexpr auto element = "["_t > wrap<E::element> > keys;
constexpr auto primary_def =
    print_name >> start<E::variable> >> call |
    variable >> -(&"("_t >> call | element) | number_token >> act<&B::start_number> | string |
    ("("_t > expression > ")"_t) | target_name >> act<&B::start_target_variable> |
    builtin >> -(when<&B::is_histogram> >> element) | embedded_code >> start<E::embedded_code>;
constexpr auto builtin_def = builtin_name > act<&B::start_builtin> > arguments > act<&B::finish_builtin>;
constexpr auto arguments_def = "("_t >
                               -(expression > attach > *(","_t > expression > attach)) > end_of_arguments;

constexpr auto variable_def = name >> start<E::variable>;
constexpr auto string_def = string_token >> start<E::string> >> *(string_token >> act<&B::extend_string>);
constexpr auto number_def = number_token >> act<&B::start_number> |
                            ("-"_t > number_token > act<&B::start_negative_number>);
constexpr auto literal_def = string | number;

BOOST_SPIRIT_DEFINE(expression, assignment, ternary, ternary_end, logical_or, logical_and, bit_or, bit_xor,
                    bit_and, membership, after_keys, array, key, keys, comparison, shift, concatenation, sum,
                    product, unary, address, postfix, primary, builtin, arguments, variable, string, number,
                    literal)

// Statements. Each rule named for one leaves it on the builder's stack.

template <S kind>
constexpr Step begin = act<&B::start_statement, kind>;
constexpr Step add_expression = act<&B::add_expression>;
constexpr Step add_absent = act<&B::add_absent_expression>;
constexpr Step add_child = act<&B::add_child>;

constexpr const char* a_statement = "a statement";
constexpr x3::rule<struct StatementRule> statement = a_statement;
constexpr x3::rule<struct Simple> simple = a_statement;
constexpr x3::rule<struct Block> block = "'{'";
constexpr x3::rule<struct IfElse> if_else = a_statement;
constexpr x3::rule<struct WhileLoop> while_loop = a_statement;
constexpr x3::rule<struct ForLoop> for_loop = a_statement;
constexpr x3::rule<struct ForeachLoop> foreach_loop = a_statement;
constexpr x3::rule<struct ForeachKeys> foreach_keys = "a variable or '['";
constexpr x3::rule<struct ForeachArray> foreach_array = "an array";
constexpr x3::rule<struct TryCatch> try_catch = a_statement;

constexpr auto statement_def = Nested(1, ";"_t >> begin<S::block> | block | if_else | while_loop | for_loop |
                                             foreach_loop | try_catch | simple >> -";"_t);
constexpr auto block_def = "{"_t > begin<S::block> > *(";"_t | statement >> add_child) > end_of_block;
constexpr auto simple_def =
    ("return"_t > begin<S::return_value> > -(!(";"_t | "}"_t) > expression > add_expression)) |
    ("delete"_t > begin<S::delete_value> > expression > add_expression) | "next"_t >> begin<S::next> |
    "break"_t >> begin<S::break_loop> | "continue"_t >> begin<S::continue_loop> |
    expression >> act<&B::make_expression_statement>;

constexpr auto condition = x3::expect["("_t] > expression > add_expression > ")"_t;
constexpr auto body = x3::expect[statement] > add_child;
constexpr auto loop_part = expression >> add_expression | add_absent;
constexpr auto if_else_def = "if"_t > begin<S::if_else> > condition > body > -("else"_t > body);
constexpr auto while_loop_def = "while"_t > begin<S::loop> > add_absent > condition > add_absent > body;
constexpr auto for_loop_def =
    "for"_t > begin<S::loop> > "("_t > loop_part > ";"_t > loop_part > ";"_t > loop_part > ")"_t > body;
constexpr auto try_catch_def = "try"_t > begin<S::try_catch> > block > add_child > "catch"_t >
                               -("("_t > variable > add_expression > ")"_t) > block > add_child;

constexpr auto by_value = sort_sign >> act<&B::sort_by_value>;
constexpr auto foreach_value =
    &(name >> -sort_sign >> "="_t) > variable > act<&B::set_foreach_value> > -by_value > "="_t;
constexpr auto foreach_key = x3::expect[variable] > act<&B::add_foreach_key> >
                             -(sort_sign >> act<&B::sort_by_key>);
constexpr auto foreach_keys_def = ("["_t > foreach_key % ","_t > end_of_keys) | &name >> foreach_key;
constexpr auto foreach_array_def =
    array > act<&B::set_foreach_array> >
    -("["_t > (x3::expect[key] > act<&B::add_foreach_slice>) % ","_t > end_of_keys) >
    -((extractor_name > act<&B::set_sort_extractor> > sort_sign > act<&B::sort_by_value>) | by_value);
constexpr auto foreach_loop_def = "foreach"_t > begin<S::foreach> > "("_t > -foreach_value > foreach_keys >
                                  "in"_t > foreach_array >
                                  -("limit"_t > expression > act<&B::set_foreach_limit>) > ")"_t > body;

BOOST_SPIRIT_DEFINE(statement, simple, block, if_else, while_loop, for_loop, foreach_loop, foreach_keys,
                    foreach_array, try_catch)

// Top-level items

constexpr x3::rule<struct Item> item = "'probe', 'global', 'private', 'function' or '%{'";
constexpr x3::rule<struct ProbeRule> probe = "a probe";
constexpr x3::rule<struct ProbeBody> probe_body = "'{', or more of the probe point";
constexpr x3::rule<struct Points> points = "a probe point";
constexpr x3::rule<struct Component> component = "a probe point";
constexpr x3::rule<struct FunctionRule> function = "a function";
constexpr x3::rule<struct FunctionBody> function_body = "'{' or '%{'";
constexpr x3::rule<struct Globals> globals = "the name of a global";
constexpr x3::rule<struct PrivateItem> private_item = "'function', 'global' or a name";

constexpr auto component_def =
    (name_part > act<&B::start_component> > *(touching_name_part >> act<&B::extend_component>) >
     -("("_t > literal > act<&B::set_component_argument> > ")"_t) > act<&B::finish_component>) |
    ("{"_t > act<&B::start_alternatives> > Nested(bracket_cost, points) > end_of_brace_list >
     act<&B::finish_brace_list>);
constexpr auto point = act<&B::start_point> > component > *("."_t > component) >
                       -(("?"_t | "!"_t) >> act<&B::mark_optional>) >
                       -("if"_t > "("_t > expression > act<&B::set_condition> >
                         ")"_t) > act<&B::finish_point>;
constexpr auto points_def = point % ","_t;
constexpr auto probe_body_def = block >> act<&B::set_probe_body>;
constexpr auto probe_def = "probe"_t > act<&B::start_probe> > points >
                           *(("="_t | "+="_t) > act<&B::add_alias_name> > points) > probe_body >
                           -((when<&B::is_prologue_alias> >> ","_t) > block > act<&B::set_alias_epilogue>);

constexpr auto parameter = name > act<&B::add_parameter> > -(":"_t > type_name > act<&B::set_parameter_type>);
constexpr auto function_body_def = block | embedded_code >> act<&B::start_embedded_body>;
constexpr auto function_def = "function"_t > function_name > act<&B::start_function> >
                              -(":"_t > type_name > act<&B::set_result_type>) > "("_t >
                              -(parameter % ","_t >> -","_t) > end_of_arguments >
                              -(":"_t > number > act<&B::set_priority>) > function_body
                              > act<&B::set_function_body>;

constexpr auto global = x3::expect[name] > act<&B::add_global> > -("%"_t >> act<&B::mark_wrapping>) >
                        -("["_t > number > act<&B::set_global_size> > "]"_t) >
                        -("="_t > literal > act<&B::set_global_initial>);
constexpr auto globals_def = &name >> global % ","_t >> -";"_t;
constexpr auto private_item_def = function | ("global"_t > globals) | globals;
constexpr auto item_def = probe | function | ("global"_t > globals) |
                          ("private"_t > act<&B::mark_private> > private_item) |
                          embedded_code >> act<&B::add_embedded_code>;

BOOST_SPIRIT_DEFINE(item, probe, probe_body, points, component, function, function_body, globals,
                    private_item)

}  // namespace
}  // namespace grammar

std::optional<std::string> parse_item(const Token*& next, const Token* end, ScriptBuilder& builder) {
  namespace x3 = grammar::x3;
  try {
    x3::expect[grammar::item].parse(next, end, grammar::Context(builder), x3::unused, x3::unused);
    return std::nullopt;
  } catch (const x3::expectation_failure<const Token*>& failure) {
    next = failure.where();
    return failure.which();
  }
}

}  // namespace spile::syntax
