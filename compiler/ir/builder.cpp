#include "compiler/ir/builder.hpp"

#include <algorithm>

namespace spile::ir {

Operand Tables::string(std::string_view text) {
  const auto [entry, added] = strings_.try_emplace(std::string(text), program_.strings.size());
  if (added) program_.strings.emplace_back(text);
  return {Operand::Kind::string, entry->second};
}

std::uint32_t Tables::format(const Format& format) {
  std::string outline;
  for (const FormatPiece& piece : format) outline += piece.text + piece.conversion;
  for (auto [entry, last] = formats_.equal_range(outline); entry != last; ++entry) {
    if (program_.formats[entry->second] == format) return entry->second;
  }
  program_.formats.push_back(format);
  return formats_.emplace(outline, program_.formats.size() - 1)->second;
}

std::uint32_t Tables::address(const Address& address) {
  std::vector<Address>& known = program_.addresses;
  const std::size_t index = std::find(known.begin(), known.end(), address) - known.begin();
  if (index == known.size()) known.push_back(address);
  return index;
}

PositionId Tables::position(const Position& position) {
  const auto [entry, added] =
      positions_.try_emplace({position.line, position.column, position.file}, program_.positions.size());
  if (added) program_.positions.push_back(position);
  return entry->second;
}

Builder::Builder(Tables& tables, Function& function) : tables_(tables), function_(function) {
  block_ = add_block();
}

Type Builder::type_of(Operand operand) const { return ir::type_of(function_, operand); }

LocalId Builder::add_local(Type type, std::string name) {
  function_.locals.push_back({type, std::move(name)});
  return function_.locals.size() - 1;
}

BlockId Builder::add_block() {
  function_.blocks.push_back({.on_fault = on_fault});
  return function_.blocks.size() - 1;
}

Block& Builder::current() {
  if (block_ == none) block_ = add_block();
  return function_.blocks[block_];
}

Operand Builder::value(Op op, Type type, std::vector<Operand> arguments, std::uint32_t subject,
                       std::int64_t detail) {
  const LocalId result = add_local(type);
  current().code.push_back({op, result, subject, detail, std::move(arguments), position});
  return Operand::local(result);
}

void Builder::effect(Op op, std::vector<Operand> arguments, std::uint32_t subject, std::int64_t detail) {
  current().code.push_back({op, none, subject, detail, std::move(arguments), position});
}

void Builder::assign(LocalId local, Operand source) {
  current().code.push_back({Op::copy, local, 0, 0, {source}, position});
}

void Builder::finish(Terminator end) {
  current().end = end;
  block_ = none;
}

void Builder::jump(BlockId target) { finish({Terminator::Kind::jump, {}, target}); }

void Builder::branch(Operand condition, BlockId target, BlockId otherwise) {
  finish({Terminator::Kind::branch, condition, target, otherwise});
}

void Builder::leave(Operand result) { finish({Terminator::Kind::leave, result}); }

}  // namespace spile::ir
