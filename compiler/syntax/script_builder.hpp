// The grammar's actions for statements, probe points and top-level items.
#pragma once

#include <vector>

#include "compiler/syntax/expression_builder.hpp"

namespace spile::syntax {

class ScriptBuilder : public ExpressionBuilder {
 public:
  using ExpressionBuilder::ExpressionBuilder;

  // Forgets whatever a failed item left behind.
  void start_item();
  // Moves what was built since then into the script.
  void commit_item();
  Script take_script() { return std::move(script_); }

  void start_statement(StatementKind kind);
  void make_expression_statement();
  void start_embedded_body();
  void add_expression();
  void add_absent_expression();
  void add_child();

  void set_foreach_value();
  void add_foreach_key();
  void set_foreach_array();
  void add_foreach_slice();
  void set_foreach_limit();
  void set_sort_extractor();
  void sort_by_value() { sort_by(-1); }
  void sort_by_key() { sort_by(static_cast<int>(header().keys.size()) - 1); }

  // Lists of probe points are kept on a stack, which expands their brace lists.
  void start_alternatives();
  void start_point();
  void start_component();
  void extend_component();
  void set_component_argument();
  void finish_component();
  void finish_brace_list();
  void mark_optional();
  void set_condition();
  void finish_point();

  void start_probe();
  void add_alias_name();
  void set_probe_body();
  void set_alias_epilogue();
  [[nodiscard]] bool is_prologue_alias() const { return !item_.aliases.empty() && !epilogue_style_; }

  void mark_private() { is_private_ = true; }
  void start_function();
  void set_result_type();
  void add_parameter();
  void set_parameter_type();
  void set_priority();
  void set_function_body();

  void add_global();
  void mark_wrapping() { item_.globals.back().wraps = true; }
  void set_global_size();
  void set_global_initial();
  void add_embedded_code();

 private:
  ForeachHeader& header() { return *statements_.back().header; }
  Statement pop_statement();
  std::vector<ProbePoint> pop_points();
  void append_to_points(const std::vector<ProbePoint>& endings);
  void sort_by(int key);

  Script script_;
  Script item_;
  bool is_private_ = false;
  bool epilogue_style_ = false;
  Location probe_location_;
  std::vector<Statement> statements_;
  std::vector<std::vector<ProbePoint>> points_;
  PointComponent component_;
};

}  // namespace spile::syntax
