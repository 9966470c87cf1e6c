// The script's globals, while staprun holds them.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "platform/ir/ir.hpp"
#include "runtime/host/interpreter/table.hpp"
#include "runtime/host/kernel/kernel_side.hpp"

namespace spile::host {

class Globals final : public GlobalExchange {
 public:
  explicit Globals(const ir::Program& program);

  // Obeys NAME=VALUE from the command line. Gives false if no global of that name may be set, and
  // throws std::runtime_error if the value does not suit it.
  bool assign(std::string_view name, std::string_view value);
  void reset_per_hit();

  Table& table(ir::GlobalId global) { return tables_[global]; }
  Cell& scalar(ir::GlobalId global) { return scalars_[global]; }

  // As Op::insert, but gives 0 when the array is full.
  Cursor insert(ir::GlobalId global, std::span<const Value> keys);
  void clear(ir::GlobalId global);
  // By that key, or by value if it is negative; an aggregate's value is its `statistic`.
  void sort(ir::GlobalId global, std::int64_t key, bool descending, ir::Statistic statistic);

  std::vector<Element> take(ir::GlobalId global) override;
  void merge(ir::GlobalId global, Element&& element) override;
  // The arrays that had no room for keys that merge() brought, since the last call.
  std::set<ir::GlobalId> take_overflowed() { return std::exchange(overflowed_, {}); }

  // By array: how many of the keys given to it were as long as a string can be.
  std::map<ir::GlobalId, std::uint64_t> full_keys;

 private:
  [[nodiscard]] bool is_full(ir::GlobalId global) const;
  Cursor append(ir::GlobalId global, std::vector<Value> keys);

  const ir::Program& program_;
  std::vector<Table> tables_;  // by global, like scalars_; a global uses one of the two
  std::vector<Cell> scalars_;
  std::vector<ir::GlobalId> per_hit_;
  std::set<ir::GlobalId> overflowed_;
};

}  // namespace spile::host
