#include "compiler/debuginfo/model/x86_64/convention.hpp"

#include <algorithm>
#include <array>
#include <span>

namespace spile::x86_64 {
namespace {

using namespace debuginfo;
using ir::Register;

// The class of each eight bytes of a small object. Where fields share a word, the later class wins.
enum class Word : std::uint8_t { padding, floating, integer, memory };

void classify(const CType& declared, std::uint64_t bit_offset, std::vector<Word>& words) {
  const CType& type = declared.stripped();
  if (type.is_record()) {
    for (const Member& member : type.body().members) {
      classify(member.bit_size != 0 ? integer_type(1) : *member.type, bit_offset + member.bit_offset, words);
    }
    return;
  }
  if (type.kind == CType::Kind::array) {
    const std::uint64_t stride = type.target->size();
    for (std::uint64_t at = 0; at < type.size(); at += stride)
      classify(*type.target, bit_offset + at * 8, words);
    return;
  }
  const std::uint64_t offset = bit_offset / 8;
  const std::uint64_t size = type.size();
  if (size == 0) return;
  Word word = type.kind == CType::Kind::floating ? Word::floating : Word::integer;
  if (offset % std::min<std::uint64_t>(size, 8) != 0 || type.name == "long double") word = Word::memory;
  for (std::uint64_t i = offset / 8; i < words.size() && i * 8 < offset + size; ++i) {
    words[i] = std::max(words[i], word);
  }
}

// Empty for an object that travels in memory.
std::optional<std::vector<Word>> words_of(const CType& type) {
  if (type.size() > 16) return {};
  std::vector<Word> words((type.size() + 7) / 8);
  classify(type, 0, words);
  if (std::count(words.begin(), words.end(), Word::memory) != 0) return {};
  return words;
}

bool is_returned_in_memory(const CType& result, bool is_64_bit) {
  const CType& type = result.stripped();
  return type.is_record() && (!is_64_bit || type.body().is_passed_by_reference || !words_of(type));
}

class Allocator {
 public:
  explicit Allocator(std::span<const Register> registers) : registers_(registers) {}

  // Takes registers for the whole object, or none.
  std::optional<ValuePlace> in_registers(const CType& type) {
    const std::optional<std::vector<Word>> words = words_of(type);
    if (!words) return {};
    const std::size_t integers = std::count(words->begin(), words->end(), Word::integer);
    const std::size_t floats = std::count(words->begin(), words->end(), Word::floating);
    if (integers > registers_.size() || floats > floats_left_) return {};
    floats_left_ -= floats;
    ValuePlace location;
    for (const Word word : *words) {
      Piece piece{.text = word == Word::floating ? in_floating_point_register : "it is padding"};
      if (word == Word::integer) {
        piece = {.kind = Piece::Kind::value, .expression = Formula::in_register(registers_.front())};
        registers_ = registers_.subspan(1);
      }
      piece.bit_size = 64;
      location.pieces.push_back(piece);
    }
    return location;
  }

 private:
  std::span<const Register> registers_;
  std::size_t floats_left_ = 8;
};

std::vector<ValuePlace> argument_locations(const CType& result, const std::vector<const CType*>& parameters,
                                           bool is_64_bit) {
  const unsigned word_size = is_64_bit ? 8 : 4;
  Allocator allocator(ir::argument_registers);
  std::uint64_t stack = 0;
  const auto place = [&](const CType& type) {
    if (is_64_bit) {
      if (std::optional<ValuePlace> location = allocator.in_registers(type)) return *location;
      if (alignment_of(type) >= 16) stack += stack % 16;
    }
    const std::uint64_t offset = word_size + stack;  // past the return address
    stack += (type.size() + word_size - 1) / word_size * word_size;
    return ValuePlace::in_memory(Formula::in_register(Register::sp).plus(offset));
  };

  const CType& pointer = integer_type(word_size, false);
  if (is_returned_in_memory(result, is_64_bit)) place(pointer);
  std::vector<ValuePlace> locations;
  for (const CType* type : parameters) {
    if (!type->stripped().is_record() || !type->stripped().body().is_passed_by_reference) {
      locations.push_back(place(*type));
      continue;
    }
    const Piece at = place(pointer).pieces.front();
    locations.push_back(ValuePlace::in_memory(at.kind == Piece::Kind::memory ? at.expression.load(word_size)
                                                                             : at.expression));
  }
  return locations;
}

ValuePlace result_location(const CType& result, bool is_64_bit) {
  static constexpr std::array registers = {ax, dx};
  if (is_returned_in_memory(result, is_64_bit)) return ValuePlace::in_memory(Formula::in_register(ax));
  if (result.stripped().kind == CType::Kind::floating) return ValuePlace::missing(in_floating_point_register);
  ValuePlace location = Allocator(registers).in_registers(result).value_or(ValuePlace::missing());
  if (!is_64_bit) {
    location.pieces.clear();
    for (const Register name : registers) {
      location.pieces.push_back(
          {.kind = Piece::Kind::value, .expression = Formula::in_register(name), .bit_size = 32});
    }
  }
  return location;
}

}  // namespace

constinit const Convention convention{argument_locations, result_location, parse_marker_operands};

}  // namespace spile::x86_64
