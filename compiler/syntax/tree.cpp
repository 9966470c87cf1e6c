#include "compiler/syntax/tree.hpp"

#include <algorithm>

namespace spile::syntax {
namespace {

bool same_tree(const PointComponent& left, const PointComponent& right);
bool same_tree(const ProbePoint& left, const ProbePoint& right);
bool same_tree(const Probe& left, const Probe& right);
bool same_tree(const Alias& left, const Alias& right);
bool same_tree(const Parameter& left, const Parameter& right);
bool same_tree(const Function& left, const Function& right);
bool same_tree(const Global& left, const Global& right);
bool same_tree(const EmbeddedCode& left, const EmbeddedCode& right);
using syntax::same_tree;

template <typename Node>
bool same_trees(const std::vector<Node>& left, const std::vector<Node>& right) {
  return std::equal(left.begin(), left.end(), right.begin(), right.end(),
                    [](const Node& a, const Node& b) { return same_tree(a, b); });
}

bool same_tree(const ForeachHeader& left, const ForeachHeader& right) {
  return same_tree(left.value, right.value) && same_trees(left.keys, right.keys) &&
         same_tree(left.array, right.array) && same_trees(left.slice, right.slice) &&
         same_tree(left.limit, right.limit) && left.sort_direction == right.sort_direction &&
         left.sort_key == right.sort_key && left.sort_extractor == right.sort_extractor;
}

bool same_tree(const PointComponent& left, const PointComponent& right) {
  return left.name == right.name && same_tree(left.argument, right.argument);
}

bool same_tree(const ProbePoint& left, const ProbePoint& right) {
  return same_trees(left.components, right.components) && left.optional == right.optional &&
         left.sufficient == right.sufficient && same_tree(left.condition, right.condition);
}

bool same_tree(const Probe& left, const Probe& right) {
  return same_trees(left.points, right.points) && same_tree(left.body, right.body);
}

bool same_tree(const Alias& left, const Alias& right) {
  return same_trees(left.names, right.names) && same_trees(left.points, right.points) &&
         same_tree(left.prologue, right.prologue) && same_tree(left.epilogue, right.epilogue);
}

bool same_tree(const Parameter& left, const Parameter& right) {
  return left.name == right.name && left.type == right.type;
}

bool same_tree(const Function& left, const Function& right) {
  return left.name == right.name && left.result == right.result &&
         same_trees(left.parameters, right.parameters) && left.priority == right.priority &&
         left.is_private == right.is_private && same_tree(left.body, right.body);
}

bool same_tree(const Global& left, const Global& right) {
  return left.name == right.name && left.is_private == right.is_private && left.wraps == right.wraps &&
         left.size == right.size && same_tree(left.initial, right.initial);
}

bool same_tree(const EmbeddedCode& left, const EmbeddedCode& right) { return left.text == right.text; }

}  // namespace

bool same_tree(const Expression& left, const Expression& right) {
  return left.kind == right.kind && left.op == right.op && left.extractor == right.extractor &&
         left.number == right.number && left.text == right.text && same_trees(left.operands, right.operands);
}

bool same_tree(const Statement& left, const Statement& right) {
  return left.kind == right.kind && left.text == right.text &&
         same_trees(left.expressions, right.expressions) && same_trees(left.children, right.children) &&
         left.header.has_value() == right.header.has_value() &&
         (!left.header || same_tree(*left.header, *right.header));
}

bool same_tree(const Script& left, const Script& right) {
  return same_trees(left.embedded_code, right.embedded_code) && same_trees(left.globals, right.globals) &&
         same_trees(left.functions, right.functions) && same_trees(left.aliases, right.aliases) &&
         same_trees(left.probes, right.probes);
}

}  // namespace spile::syntax
