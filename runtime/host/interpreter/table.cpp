#include "runtime/host/interpreter/table.hpp"

#include <list>

namespace spile::host {
namespace {

// Unambiguous, because a table's keys have fixed types and strings hold no NUL.
std::string packed(std::span<const Value> keys) {
  std::string bytes;
  for (const Value& key : keys) {
    if (const auto* text = std::get_if<std::string>(&key))
      bytes.append(text->c_str(), text->size() + 1);
    else
      bytes.append(reinterpret_cast<const char*>(&std::get<std::int64_t>(key)), sizeof(std::int64_t));
  }
  return bytes;
}

}  // namespace

Cursor Table::find(std::span<const Value> keys) const {
  const auto found = index_.find(packed(keys));
  return found == index_.end() ? 0 : found->second;
}

Cursor Table::append(Element element) {
  if (unused_.empty()) {
    unused_.push_back(static_cast<Cursor>(nodes_.size()));
    nodes_.emplace_back();
  }
  const Cursor cursor = unused_.back();
  unused_.pop_back();
  index_.emplace(packed(element.keys), cursor);
  nodes_[cursor] = {.element = std::move(element), .used = true};
  link_last(cursor);
  return cursor;
}

void Table::erase(Cursor cursor) {
  Node& node = nodes_.at(cursor);
  if (!node.used) return;
  index_.erase(packed(node.element.keys));
  nodes_[node.previous].next = node.next;
  nodes_[node.next].previous = node.previous;
  node.used = false;
  unused_.push_back(cursor);
}

void Table::sort(const std::function<bool(const Element&, const Element&)>& before) {
  std::list<Cursor> order;
  for (Cursor cursor = first(); cursor != 0; cursor = next(cursor)) order.push_back(cursor);
  order.sort([&](Cursor a, Cursor b) { return before(nodes_[a].element, nodes_[b].element); });
  nodes_[0].previous = nodes_[0].next = 0;
  for (const Cursor cursor : order) link_last(cursor);
}

void Table::link_last(Cursor cursor) {
  const Cursor last = nodes_[0].previous;
  nodes_[cursor].previous = last;
  nodes_[cursor].next = 0;
  nodes_[last].next = nodes_[0].previous = cursor;
}

}  // namespace spile::host
