// The language's `@` operators and binary operators, as the parser and the printer both need them.
#pragma once

#include <span>
#include <string_view>

#include "compiler/syntax/tree.hpp"

namespace spile::syntax {

struct Builtin {
  std::string_view name;
  ExpressionKind kind;
  std::string_view parameters;  // a letter each: (e)xpression, literal (s)tring or (n)umber, (v)ariable
  std::size_t required;
  bool needs_guru = false;
  Extractor extractor = Extractor::none;
  bool is_addition = false;  // SystemTap lacks it, so scripts and libraries may have a macro of this name
};

std::span<const Builtin> builtins();
const Builtin* find_builtin(std::string_view name);  // null if there is none

Operator unary_operator(std::string_view spelling);
Operator binary_operator(std::string_view spelling);  // Operator::none if there is none

}  // namespace spile::syntax
