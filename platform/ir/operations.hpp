// What the table of operations, platform/ir/operations.def, says about each one.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "platform/ir/ir.hpp"

namespace spile::ir {

// What an operand or a result holds.
enum class Shape : std::uint8_t {
  nothing,
  integer,
  optional_integer,
  string,
  either,    // an integer or a string: the same throughout the instruction
  cell,      // a value of the global's type
  cursor,    // an integer, which is left out if the global is a scalar
  keys,      // one operand for each key of the array
  one_key,   // a value of the type of key number `detail`
  declared,  // whatever the subject takes or gives
};

// What Instruction::subject is.
enum class Subject : std::uint8_t {
  no_subject,
  a_global,       // an index into Program::globals
  an_array,       // likewise
  a_function,     // an index into Program::functions
  a_format,       // an index into Program::formats
  an_address,     // an index into Program::addresses
  embedded_c,     // an index into Program::embedded
  a_space,        // a Space
  a_stack_query,  // a StackQuery
  a_counter,      // a PerfEvent::counter_number
  a_lock,         // a Sharing::lock
};

// Bits. compiler/ir/effects.cpp adds what depends on an instruction's operands or detail.
enum Effect : std::uint16_t {
  no_effect = 0,
  computes = 1 << 0,  // a few machine instructions make its result from its operands alone
  compares = 1 << 1,  // it gives 0 or 1
  divides = 1 << 2,   // it faults if its second operand is 0
  faults = 1 << 3,
  acts = 1 << 4,  // it matters even if its result does not
  reads_global = 1 << 5,
  adds_to_global = 1 << 6,  // in a way that does not depend on the order of the additions
  writes_global = 1 << 7,
  uses_task = 1 << 8,  // the one that was interrupted
  uses_site = 1 << 9,  // it needs to know which site fired
  only_in_module = 1 << 10,
  uses_c_memory = 1 << 11,  // which only BPF has
};

struct Operation {
  std::string_view name;
  std::array<Shape, 3> operands;
  Shape result;
  Subject subject;
  unsigned effects;
  // Only for arithmetic on two integers. A divisor must not be 0.
  std::int64_t (*formula)(std::uint64_t, std::uint64_t) = nullptr;
};

// Its name is empty if no operation has this number.
const Operation& operation(Op op);

// Whether the operation has any of these Effect bits.
inline bool has_effect(Op op, unsigned effects) { return (operation(op).effects & effects) != 0; }

}  // namespace spile::ir
