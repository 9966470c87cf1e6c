// When each local of a function holds a value, so that a back end can let locals share memory.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "platform/ir/ir.hpp"

namespace spile::layout {

// Time is counted in moments: one for each instruction, and one for each start and end of a block.
struct LiveRange {
  std::uint32_t start = UINT32_MAX, end = 0;
  int writes = 0;
  const ir::Instruction* last_write = nullptr;
  bool crosses_blocks = false;  // as a parameter does
  bool crosses_call = false;
};

struct LiveRanges {
  explicit LiveRanges(const ir::Function& function);

  std::vector<LiveRange> of;          // by local
  std::vector<ir::LocalId> by_start;  // every local
};

// The locals, parameters aside, that may be read before they are written. Memory is reused, so these must be
// given their 0 or "".
std::vector<ir::LocalId> locals_to_clear(const ir::Function& function);

// Places locals in one area of memory. They must come in the order in which their ranges start.
class SharedArea {
 public:
  // The first `reserved` bytes are left alone.
  explicit SharedArea(std::uint32_t reserved = 0) : size_(reserved) {}

  // Gives the local's offset.
  std::uint32_t place(const ir::Local& local, const LiveRange& range);
  [[nodiscard]] std::uint32_t size() const { return size_; }

 private:
  std::uint32_t size_;
  std::map<std::uint32_t, std::multimap<std::uint32_t, std::uint32_t>> places_;  // by size, then by last use
};

}  // namespace spile::layout
