// Gives everything that outlives a handler's run its place in the arena.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "platform/bundle/bundle.hpp"

namespace spile::layout {

// The bytes that one `print` can take in a record.
std::size_t item_size(const ir::Program& program, const ir::Function& function, const ir::Instruction& print);

// The longest that a string operand can be.
std::size_t max_length(const ir::Program& program, const ir::Function& function, ir::Operand string);

// The keys of an insertion that must be counted if they are as long as a string can be.
std::vector<ir::Operand> keys_that_may_be_cut(const ir::Program& program, const ir::Function& function,
                                              const ir::Instruction& lookup);

// The bytes of a spile_stack_work with what follows it.
std::size_t stack_work_size(const ir::Limits& limits);

// Where postponed runs wait: a cache line, and then this many of this size.
struct PostponedPool {
  std::uint32_t place = 0, count = 0, size = 0;
};

class ArenaLayout {
 public:
  explicit ArenaLayout(const abi::Bundle& bundle);

  [[nodiscard]] std::uint32_t string(std::string_view text) const;
  [[nodiscard]] std::uint32_t stats_plan(ir::GlobalId global) const { return stats_plans_.at(global); }
  [[nodiscard]] std::uint32_t global(ir::GlobalId global) const { return plan_.globals[global]; }
  [[nodiscard]] const abi::Storage& storage(ir::GlobalId global) const { return plan_.storage[global]; }
  [[nodiscard]] std::uint32_t lock(std::uint32_t lock) const { return locks_.at(lock); }
  [[nodiscard]] std::uint32_t counters(std::uint32_t handler) const;
  [[nodiscard]] std::uint32_t address(std::uint32_t index) const;
  [[nodiscard]] std::uint32_t full_keys(ir::GlobalId global) const {
    return plan_.full_keys + global * sizeof(std::uint64_t);
  }
  // Whether the array may have elements that are SPILE_ERASED.
  [[nodiscard]] bool erases_lazily(ir::GlobalId global) const { return erased_lazily_.contains(global); }
  // For each value of a byte, a byte with eight times the number of bits that it needs.
  [[nodiscard]] std::uint32_t bit_widths() const { return bit_widths_; }
  [[nodiscard]] std::uint32_t c_data() const { return c_data_; }
  [[nodiscard]] std::uint32_t stage_size() const { return plan_.stage_size; }
  [[nodiscard]] const PostponedPool& postponed_pool() const { return postponed_; }
  // By lock, the function with which its holder finishes postponed runs, if there can be any.
  [[nodiscard]] const std::map<std::uint32_t, ir::FunctionId>& finishers() const { return finishers_; }
  // A table with a word for each site: what Op::site_string or Op::site_number gives there.
  [[nodiscard]] std::uint32_t site_column(const ir::Instruction& instruction) const {
    return site_columns_.at({instruction.op, instruction.detail});
  }

  [[nodiscard]] abi::ArenaPlan finish(std::uint32_t slot_size) const;

 private:
  std::uint32_t add_constant(const void* bytes, std::size_t size);
  std::uint32_t add_string(std::string_view text);
  void add_constants_of(const ir::Function& function);
  void add_site_column(const ir::Instruction& instruction);
  void note_postponing(const ir::Function& body);
  void place_variables();

  const abi::Bundle& bundle_;
  abi::ArenaPlan plan_;
  std::set<ir::GlobalId> erased_lazily_;
  std::size_t stack_heap_ = 0;
  std::uint32_t c_data_ = 0, bit_widths_ = 0;
  PostponedPool postponed_;
  std::map<std::uint32_t, ir::FunctionId> finishers_;
  std::unordered_map<std::string, std::uint32_t> strings_;
  std::map<ir::GlobalId, std::uint32_t> stats_plans_;
  std::map<std::uint32_t, std::uint32_t> locks_;
  std::map<std::pair<ir::Op, std::int64_t>, std::uint32_t> site_columns_;
};

}  // namespace spile::layout
