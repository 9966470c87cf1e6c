#include "compiler/ir/flow.hpp"

#include <algorithm>

namespace spile::ir {
namespace {

std::vector<BlockId> reverse_post_order(const Function& function) {
  std::vector<BlockId> order;
  std::vector<bool> seen(function.blocks.size());
  std::vector<BlockId> path{0};
  seen[0] = true;
  while (!path.empty()) {
    BlockId unseen = none;
    for_each_successor(function.blocks[path.back()], [&](BlockId next) {
      if (unseen == none && !seen[next]) unseen = next;
    });
    if (unseen == none) {
      order.push_back(path.back());
      path.pop_back();
    } else {
      seen[unseen] = true;
      path.push_back(unseen);
    }
  }
  std::reverse(order.begin(), order.end());
  return order;
}

// By local: the blocks that read it before they write it, and those that write it.
struct Mentions {
  std::vector<std::vector<BlockId>> exposed, written;
};

Mentions mentions_of(const Function& function) {
  Mentions mentions;
  mentions.exposed.resize(function.locals.size());
  mentions.written.resize(function.locals.size());
  for (BlockId id = 0; id < function.blocks.size(); ++id) {
    const auto ends_here = [id](const std::vector<BlockId>& list) {
      return !list.empty() && list.back() == id;
    };
    const auto read = [&](Operand operand) {
      if (!operand.is_local() || ends_here(mentions.written[operand.value])) return;
      if (!ends_here(mentions.exposed[operand.value])) mentions.exposed[operand.value].push_back(id);
    };
    for (const Instruction& instruction : function.blocks[id].code) {
      for (const Operand argument : instruction.arguments) read(argument);
      if (instruction.result != none && !ends_here(mentions.written[instruction.result])) {
        mentions.written[instruction.result].push_back(id);
      }
    }
    read(function.blocks[id].end.value);
  }
  return mentions;
}

// Locals are marked in rising order, so only the last entry can be the same.
bool mark(std::vector<LocalId>& live, LocalId local) {
  if (!live.empty() && live.back() == local) return false;
  live.push_back(local);
  return true;
}

}  // namespace

void order_blocks(Function& function) {
  std::vector<BlockId> numbers(function.blocks.size(), none);
  std::vector<Block> blocks;
  for (const BlockId id : reverse_post_order(function)) {
    numbers[id] = blocks.size();
    blocks.push_back(std::move(function.blocks[id]));
  }
  for (Block& block : blocks) for_each_successor(block, [&](BlockId& next) { next = numbers[next]; });
  function.blocks = std::move(blocks);
}

BlockId split_block(Function& function, BlockId block, std::size_t index) {
  const BlockId rest = function.blocks.size();
  Block& tail = function.blocks.emplace_back();
  Block& head = function.blocks[block];
  tail.code.assign(std::make_move_iterator(head.code.begin() + index),
                   std::make_move_iterator(head.code.end()));
  tail.end = head.end;
  tail.on_fault = head.on_fault;
  head.code.resize(index);
  head.end = {Terminator::Kind::jump, {}, rest};
  return rest;
}

// Walks back from each read, so the cost follows the live ranges and not blocks times locals.
Liveness liveness_of(const Function& function) {
  const std::size_t count = function.blocks.size();
  std::vector<std::vector<BlockId>> predecessors(count);
  for (BlockId id = 0; id < count; ++id) {
    for_each_successor(function.blocks[id], [&](BlockId next) { predecessors[next].push_back(id); });
  }
  Mentions mentions = mentions_of(function);
  Liveness live;
  live.at_start.resize(count);
  live.at_end.resize(count);
  std::vector<LocalId> writes(count, none);
  for (LocalId local = 0; local < function.locals.size(); ++local) {
    for (const BlockId block : mentions.written[local]) writes[block] = local;
    std::vector<BlockId>& pending = mentions.exposed[local];
    while (!pending.empty()) {
      const BlockId block = pending.back();
      pending.pop_back();
      if (!mark(live.at_start[block], local)) continue;
      for (const BlockId before : predecessors[block]) {
        mark(live.at_end[before], local);
        if (writes[before] != local || function.blocks[before].on_fault == block) pending.push_back(before);
      }
    }
  }
  return live;
}

}  // namespace spile::ir
