// An associative array that keeps its elements in order, and names them by cursors.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime/host/value.hpp"

namespace spile::host {

using Cursor = std::int64_t;  // 0 names no element

class Table {
 public:
  Table() : nodes_(1) {}

  [[nodiscard]] std::size_t size() const { return index_.size(); }
  [[nodiscard]] Cursor find(std::span<const Value> keys) const;
  [[nodiscard]] Cursor first() const { return nodes_[0].next; }
  [[nodiscard]] Cursor next(Cursor cursor) const { return nodes_.at(cursor).next; }
  Element& operator[](Cursor cursor) { return nodes_.at(cursor).element; }

  // The element's keys must be new.
  Cursor append(Element element);
  void erase(Cursor cursor);
  void clear() { *this = Table(); }
  // Stable, and keeps every cursor valid.
  void sort(const std::function<bool(const Element&, const Element&)>& before);

 private:
  struct Node {
    Element element;
    Cursor previous = 0, next = 0;
    bool used = false;
  };

  void link_last(Cursor cursor);

  std::vector<Node> nodes_;  // a ring through node 0, which holds no element
  std::vector<Cursor> unused_;
  std::unordered_map<std::string, Cursor> index_;
};

}  // namespace spile::host
