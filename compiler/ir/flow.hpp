// Control flow and liveness within one function.
#pragma once

#include <vector>

#include "platform/ir/ir.hpp"

namespace spile::ir {

// Calls `visit` with a reference to each block number in `block`, its fault handler's included.
template <typename BlockType, typename Visit>
void for_each_successor(BlockType& block, Visit visit) {
  if (block.on_fault != none) visit(block.on_fault);
  if (block.end.kind == Terminator::Kind::branch) visit(block.end.otherwise);
  if (block.end.kind != Terminator::Kind::leave) visit(block.end.target);
}

// Calls `visit` with a reference to each operand that `block` reads.
template <typename BlockType, typename Visit>
void for_each_operand(BlockType& block, Visit visit) {
  for (auto& instruction : block.code) {
    for (auto& argument : instruction.arguments) visit(argument);
  }
  visit(block.end.value);
}

// Drops unreachable blocks and numbers the rest so that only the edges which close a loop go backward.
void order_blocks(Function& function);

// Moves the instructions from `index` on into a new block, to which `block` then jumps.
BlockId split_block(Function& function, BlockId block, std::size_t index);

// By block, the locals whose values may be read later. One that the block's fault handler reads counts
// as live all through the block.
struct Liveness {
  std::vector<std::vector<LocalId>> at_start, at_end;
};
Liveness liveness_of(const Function& function);

}  // namespace spile::ir
