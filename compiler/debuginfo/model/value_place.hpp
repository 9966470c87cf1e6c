// Where a value is at one place in the code, as plain data.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "platform/ir/ir.hpp"

namespace spile::debuginfo {

// An address as a Binary's symbols and DWARF give it. A module's sections are laid out one after another.
using Address = std::uint64_t;

// One step of a computation on a stack of 64-bit integers.
struct Term {
  enum class Kind : std::uint8_t {
    constant,         // pushes `value`
    in_register,      // pushes the ir::Register `value`
    argument,         // pushes ir::Op::argument number `value`
    site_number,      // pushes ir::Op::site_number number `value`
    address,          // pushes the run-time address of the Address `value` in the scope's binary
    thread_local_at,  // pops an offset into the binary's thread-local block, and pushes its address
    entry_register,   // pops the frame's address, and pushes what register `value` held on entry
    load,             // pops an address, and pushes the `value` bytes there
    user_load,        // likewise, in user space
    binary,           // pops right, then left, and pushes the result of the ir::Op `value`
    select,           // pops if_false, if_true and a condition
  };
  Kind kind = Kind::constant;
  std::int64_t value = 0;
  bool operator==(const Term&) const = default;
};

// Terms in postfix order, which leave one integer.
struct Formula {
  std::vector<Term> terms;

  static Formula constant(std::int64_t value) { return {{{Term::Kind::constant, value}}}; }
  static Formula in_register(ir::Register name) {
    return {{{Term::Kind::in_register, static_cast<std::int64_t>(name)}}};
  }
  static Formula argument(unsigned index) { return {{{Term::Kind::argument, index}}}; }
  static Formula address(Address at) { return {{{Term::Kind::address, static_cast<std::int64_t>(at)}}}; }

  [[nodiscard]] Formula apply(ir::Op op, const Formula& right) const;
  [[nodiscard]] Formula plus(std::int64_t offset) const;
  [[nodiscard]] Formula load(unsigned bytes = 8) const;
  bool operator==(const Formula&) const = default;
};

struct ValuePlace;

struct Piece {
  enum class Kind : std::uint8_t {
    missing,           // `text` says why, as in "it is optimized out"
    memory,            // `expression` is its address
    value,             // `expression` is the value; bits beyond the type's size are ignored
    bytes,             // `text` is the value
    implicit_pointer,  // a pointer that was optimized away, to `pointee_offset` bytes into `pointee[0]`
  };
  Kind kind = Kind::missing;
  Formula expression;
  std::string text;
  std::uint64_t bit_size = 0;  // 0: all that is left of the object
  std::vector<ValuePlace> pointee;
  std::int64_t pointee_offset = 0;
};

struct ValuePlace {
  std::vector<Piece> pieces;  // from the object's lowest bits up

  static ValuePlace in_memory(Formula address);
  static ValuePlace of_value(Formula value);
  static ValuePlace missing(std::string why = "it is optimized out");

  [[nodiscard]] bool is_available() const;  // at least in part
};

}  // namespace spile::debuginfo
