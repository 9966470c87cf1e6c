// Writes IR functions.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "platform/ir/ir.hpp"

namespace spile::ir {

// Enters things into a program's tables, once each, so that equal code compares equal.
class Tables {
 public:
  explicit Tables(Program& program) : program_(program) {}

  [[nodiscard]] Program& program() const { return program_; }
  Operand string(std::string_view text);
  std::uint32_t format(const Format& format);
  std::uint32_t address(const Address& address);
  PositionId position(const Position& position);

 private:
  Program& program_;
  std::unordered_map<std::string, std::uint32_t> strings_;
  std::unordered_multimap<std::string, std::uint32_t> formats_;
  std::map<std::tuple<std::uint32_t, std::uint32_t, std::string>, PositionId> positions_;
};

// Appends to one function, which must stay at its address meanwhile.
class Builder {
 public:
  Builder(Tables& tables, Function& function);

  [[nodiscard]] Tables& tables() const { return tables_; }
  [[nodiscard]] Function& function() const { return function_; }
  [[nodiscard]] Type type_of(Operand operand) const;

  PositionId position = 0;  // given to new instructions
  BlockId on_fault = none;  // given to new blocks

  LocalId add_local(Type type, std::string name = {});
  BlockId add_block();
  void move_to(BlockId block) { block_ = block; }

  // Computes a value into a new temporary.
  Operand value(Op op, Type type, std::vector<Operand> arguments, std::uint32_t subject = 0,
                std::int64_t detail = 0);
  Operand binary(Op op, Operand left, Operand right) { return value(op, Type::integer, {left, right}); }
  void effect(Op op, std::vector<Operand> arguments, std::uint32_t subject = 0, std::int64_t detail = 0);
  void assign(LocalId local, Operand source);

  // Each ends the current block. Code that follows is unreachable until move_to().
  void jump(BlockId target);
  void branch(Operand condition, BlockId target, BlockId otherwise);
  void leave(Operand result = {});

 private:
  Block& current();
  void finish(Terminator end);

  Tables& tables_;
  Function& function_;
  BlockId block_ = none;
};

}  // namespace spile::ir
