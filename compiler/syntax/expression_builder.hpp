// The grammar's actions for expressions. They keep a stack of unfinished nodes, so that rules need no
// attributes and stay cheap to compile. The grammar never backtracks over an action.
#pragma once

#include <string>
#include <vector>

#include "compiler/source/diagnostics.hpp"
#include "compiler/syntax/lexer.hpp"
#include "compiler/syntax/tree.hpp"

namespace spile::syntax {

struct Dialect {
  bool privileged = false;               // embedded C is allowed
  bool assignment_ends_ternary = false;  // before version 4.0, `a ? b : c = d` assigns to c
};

// Thrown after reporting a mistake that leaves no way to finish the top-level item.
struct ItemAbandoned {};

class ExpressionBuilder {
 public:
  using Kind = ExpressionKind;
  ExpressionBuilder(source::Diagnostics& diagnostics, Dialect dialect);

  // Actions work on the token that was read last.
  void set_last(const Token& token) { last_ = &token; }

  // These bound the grammar's recursion. `cost` reflects how much stack a level takes.
  void descend(int cost, const Token& at);
  void ascend(int cost) { nesting_ -= cost; }

  void start(Kind kind);  // pushes a node
  void wrap(Kind kind);   // makes the top node the first operand of a new one
  void attach();          // makes the top node the next operand of the one below

  void start_number();
  void start_negative_number();
  void extend_string();
  void start_target_variable();
  void start_builtin();
  void finish_builtin();
  void make_call();
  void finish_call();
  void finish_unary();
  void name_member();
  void add_pretty_print();
  void finish_membership();
  void finish_lone_key();
  void check_array();

  [[nodiscard]] bool assignment_ends_ternary() const { return dialect_.assignment_ends_ternary; }
  [[nodiscard]] bool is_histogram() const { return top().kind == Kind::histogram; }
  [[nodiscard]] bool is_target_value() const;
  [[nodiscard]] bool has_lone_key() const;

 protected:
  [[nodiscard]] const Token& last() const { return *last_; }
  Expression pop();
  Expression pop_value();  // refuses a bare histogram
  void error(const char* id, Location location, std::string message, std::vector<source::Note> notes = {});
  void need_guru(std::string_view what);
  void reset();

 private:
  struct Unfinished {
    Expression node;
    std::uint32_t depth = 1;
    const Token* token = nullptr;
  };

  [[nodiscard]] Expression& top() { return stack_.back().node; }
  [[nodiscard]] const Expression& top() const { return stack_.back().node; }
  void adopt(Unfinished operand);
  void split_dollars();
  void refuse_histogram(const Expression& value);

  source::Diagnostics& diagnostics_;
  Dialect dialect_;
  const Token* last_ = nullptr;
  std::vector<Unfinished> stack_;
  int nesting_ = 0;
};

}  // namespace spile::syntax
