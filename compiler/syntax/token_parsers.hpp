// The primitives with which Spirit X3 reads tokens and drives a ScriptBuilder. Each is one type whatever
// it matches or does, which keeps the grammar quick to compile.
#pragma once

#include <boost/spirit/home/x3.hpp>
#include <string>
#include <string_view>

#include "compiler/syntax/script_builder.hpp"

namespace spile::syntax::grammar {

namespace x3 = boost::spirit::x3;

using Iterator = const Token*;
using Context = x3::context<ScriptBuilder, ScriptBuilder>;

template <typename Derived>
struct Primitive : x3::parser<Derived> {
  using attribute_type = x3::unused_type;
  static constexpr bool has_attribute = false;

  template <typename RuleContext, typename Attribute>
  bool parse(Iterator& next, const Iterator& /*end*/, const Context& context, RuleContext& /*rule*/,
             Attribute& /*attribute*/) const {
    return this->derived().match(next, x3::get<ScriptBuilder>(context));
  }
};

// One token: the symbol or keyword `text`, or else any that `accepts` takes, which `text` then describes.
// None matches the final Kind::end, so none reads past it.
struct Terminal : Primitive<Terminal> {
  std::string_view text;
  bool (*accepts)(const Token&);

  constexpr explicit Terminal(std::string_view text, bool (*accepts)(const Token&) = nullptr)
      : text(text), accepts(accepts) {}

  bool match(Iterator& next, ScriptBuilder& /*builder*/) const {
    const bool found = accepts ? accepts(*next) : next->is(text);
    if (found) ++next;
    return found;
  }
};

constexpr Terminal operator""_t(const char* text, std::size_t size) { return Terminal({text, size}); }

// Reads nothing, and calls the builder.
struct Step : Primitive<Step> {
  bool (*run)(ScriptBuilder&, Iterator);

  constexpr explicit Step(bool (*run)(ScriptBuilder&, Iterator)) : run(run) {}

  bool match(Iterator& next, ScriptBuilder& builder) const { return run(builder, next); }
};

template <auto action, auto... arguments>
constexpr Step act{[](ScriptBuilder& builder, Iterator next) {
  builder.set_last(next[-1]);
  (builder.*action)(arguments...);
  return true;
}};

template <auto question>
constexpr Step when{[](ScriptBuilder& builder, Iterator) { return (builder.*question)(); }};

// Bounds the recursion through its subject.
template <typename Subject>
struct Nested : x3::unary_parser<Subject, Nested<Subject>> {
  static constexpr bool is_pass_through_unary = true;
  int cost;

  constexpr Nested(int cost, const Subject& subject)
      : x3::unary_parser<Subject, Nested<Subject>>(subject), cost(cost) {}

  template <typename RuleContext, typename Attribute>
  bool parse(Iterator& next, const Iterator& end, const Context& context, RuleContext& rule,
             Attribute& attribute) const {
    ScriptBuilder& builder = x3::get<ScriptBuilder>(context);
    builder.descend(cost, *next);
    const bool matched = this->subject.parse(next, end, context, rule, attribute);
    builder.ascend(cost);
    return matched;
  }
};

}  // namespace spile::syntax::grammar

// Names a token in "expected ..." messages.
template <>
struct boost::spirit::x3::get_info<spile::syntax::grammar::Terminal> {
  using result_type = std::string;
  std::string operator()(const spile::syntax::grammar::Terminal& terminal) const {
    const std::string text(terminal.text);
    return terminal.accepts ? text : "'" + text + "'";
  }
};
