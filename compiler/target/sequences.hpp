// The strings, slices and vectors of C++, Rust and Go, which their libraries build from records.
#pragma once

#include "compiler/target/walker.hpp"

namespace spile::target {

enum class SequenceKind : std::uint8_t { none, text, list };

SequenceKind sequence_kind(const debuginfo::CType& type);

struct Sequence {
  Object first;  // the element at the lowest address
  ir::Operand length;
};

// The object's type must have a kind other than `none`.
Sequence emit_sequence(Walker& walker, const Object& object);
ir::Operand emit_text(Walker& walker, const Sequence& sequence);
// An index outside the sequence is an error at run time.
Object emit_element(Walker& walker, const Sequence& sequence, ir::Operand index);

}  // namespace spile::target
