#include "platform/ir/operations.hpp"

namespace spile::ir {
namespace {

constexpr std::int64_t with_sign(std::uint64_t bits) { return static_cast<std::int64_t>(bits); }

// The machine would trap on INT64_MIN / -1.
constexpr std::uint64_t quotient(std::uint64_t a, std::uint64_t b) {
  return with_sign(b) == -1 ? -a : with_sign(a) / with_sign(b);
}

// This is a switch so that two operations with one number fail to compile.
constexpr Operation describe(Op op) {
  using enum Shape;
  using enum Subject;
  switch (op) {
#define FORMULA(value) [](std::uint64_t a, std::uint64_t b) -> std::int64_t { return value; }
#define OPERATION(name, number, ...) \
  case Op::name: return {#name, __VA_ARGS__};
#include "platform/ir/operations.def"
#undef OPERATION
#undef FORMULA
  }
  return {};
}

constexpr auto by_number = [] {
  std::array<Operation, UINT8_MAX + 1> table{};
  for (std::size_t number = 0; number < table.size(); ++number)
    table[number] = describe(static_cast<Op>(number));
  return table;
}();

}  // namespace

const Operation& operation(Op op) { return by_number[static_cast<std::size_t>(op)]; }

}  // namespace spile::ir
