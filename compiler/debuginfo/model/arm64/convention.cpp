#include "compiler/debuginfo/model/arm64/convention.hpp"
#include "platform/base/text.hpp"

#include <algorithm>

namespace spile::arm64 {
namespace {

using namespace debuginfo;

constexpr std::uint64_t word = 8, passing_registers = 8, most_in_registers = 2 * word;

// Notes the size of each number in the object, and gives false if it holds anything but floating-point ones.
bool list_floats(const CType& declared, std::vector<std::uint64_t>& sizes) {
  const CType& type = declared.stripped();
  if (type.kind == CType::Kind::array) return list_floats(*type.target, sizes);
  if (type.is_record())
    return std::ranges::all_of(type.body().members,
                               [&](const Member& each) { return list_floats(*each.type, sizes); });
  sizes.push_back(contains(type.name, "complex") ? type.size() / 2 : type.size());
  return type.kind == CType::Kind::floating;
}

// Up to four numbers of one floating-point type take a vector register each. Gives 0 for any other object.
std::uint64_t vector_registers_for(const CType& type) {
  constexpr std::uint64_t most = 4;
  std::vector<std::uint64_t> sizes;
  if (!list_floats(type, sizes) || sizes.empty() || sizes[0] == 0 ||
      std::ranges::count(sizes, sizes[0]) != std::ssize(sizes))
    return 0;
  const std::uint64_t count = type.size() / sizes[0];
  return count <= most ? count : 0;
}

bool goes_by_address(const CType& declared) {
  const CType& type = declared.stripped();
  return type.is_record() && (type.body().is_passed_by_reference ||
                              (type.size() > most_in_registers && vector_registers_for(type) == 0));
}

class Allocator {
 public:
  ValuePlace place(const CType& type) {
    const std::uint64_t words = (type.size() + word - 1) / word;
    const bool starts_pair = alignment_of(type) >= most_in_registers;
    if (const std::uint64_t vectors = vector_registers_for(type); vectors != 0) {
      next_vector_ += vectors;
      if (next_vector_ <= passing_registers) return ValuePlace::missing(in_floating_point_register);
    } else {
      next_general_ += (starts_pair ? next_general_ % 2 : 0) + words;
      if (next_general_ <= passing_registers) return in_registers(next_general_ - words);
    }
    // Once an object has not fitted, the registers of its kind that are left stay unused.
    stack_ += (starts_pair ? stack_ % most_in_registers : 0) + words * word;
    return ValuePlace::in_memory(
        Formula::in_register(ir::Register::sp).plus(static_cast<std::int64_t>(stack_ - words * word)));
  }

 private:
  [[nodiscard]] ValuePlace in_registers(std::uint64_t first) const {
    ValuePlace location;
    for (std::uint64_t number = first; number < next_general_; ++number) {
      location.pieces.push_back({.kind = Piece::Kind::value,
                                 .expression = Formula::in_register(x(static_cast<int>(number))),
                                 .bit_size = 64});
    }
    return location;
  }

  std::uint64_t next_general_ = 0, next_vector_ = 0, stack_ = 0;
};

std::vector<ValuePlace> argument_locations(const CType& /*result*/,
                                           const std::vector<const CType*>& parameters, bool /*is_64_bit*/) {
  Allocator allocator;
  std::vector<ValuePlace> locations;
  for (const CType* type : parameters) {
    if (!goes_by_address(*type)) {
      locations.push_back(allocator.place(*type));
      continue;
    }
    const Piece at = allocator.place(integer_type(word, false)).pieces.front();
    locations.push_back(
        ValuePlace::in_memory(at.kind == Piece::Kind::memory ? at.expression.load() : at.expression));
  }
  return locations;
}

ValuePlace result_location(const CType& result, bool /*is_64_bit*/) {
  if (goes_by_address(result))
    return ValuePlace::missing("the function does not keep the address at which it returns this structure");
  ValuePlace location = Allocator().place(result);
  // Only by this name is the first register known at a return.
  if (location.is_available()) location.pieces[0].expression = Formula::in_register(ir::Register::result);
  return location;
}

}  // namespace

constinit const Convention convention{argument_locations, result_location, parse_marker_operands};

}  // namespace spile::arm64
