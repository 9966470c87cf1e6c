#include "compiler/target/sequences.hpp"

#include <algorithm>
#include <array>

#include "platform/base/text.hpp"

namespace spile::target {
namespace {

using debuginfo::CType;
using debuginfo::Member;
using ir::Op;
using ir::Operand;

// `start` and `extent` are paths of members. The extent is a count, or else a pointer to the end.
struct Shape {
  const char* type_name;  // a pattern
  SequenceKind kind;
  std::string_view start, extent;
  const char* element_name = "*";
};

constexpr auto text = SequenceKind::text;
constexpr auto list = SequenceKind::list;
constexpr std::array shapes{
    Shape{"*basic_string<char,*", text, "_M_dataplus._M_p", "_M_string_length"},
    Shape{"*basic_string_view<char,*", text, "_M_str", "_M_len"},
    Shape{"*vector<*", list, "_M_impl._M_start", "_M_impl._M_finish"},
    Shape{"*span<*", list, "_M_ptr", "_M_extent._M_extent_value"},
    // Rust's.
    Shape{"&str", text, "data_ptr", "length"},
    Shape{"&mut str", text, "data_ptr", "length"},
    Shape{"*String", text, "vec.buf.ptr", "vec.len"},
    Shape{"*String", text, "vec.buf.inner.ptr", "vec.len"},
    Shape{"&*\\[*]", list, "data_ptr", "length"},
    Shape{"*Vec<*", list, "buf.ptr", "len"},
    Shape{"*Vec<*", list, "buf.inner.ptr", "len"},
    // Go's. Its name for a byte tells its string from that of a C program.
    Shape{"string", text, "str", "len", "uint8"},
    Shape{"\\[]*", list, "array", "len"},
};

using Path = std::vector<const Member*>;

// Empty if the record has no such scalar. Rust wraps a pointer in records whose member is named `pointer`.
Path path_to(const CType& record, std::string_view names) {
  Path path;
  for (const std::string_view name : split(names, ".")) {
    const CType& outer = path.empty() ? record : *path.back()->type;
    if (!outer.stripped().is_record() || !find_member(outer, std::string(name), path)) return {};
  }
  while (path.back()->type->stripped().is_record()) {
    if (!find_member(*path.back()->type, "pointer", path)) return {};
  }
  return path;
}

const Shape* shape_of(const CType& type) {
  if (!type.stripped().is_record()) return nullptr;
  const auto* found = std::ranges::find_if(shapes, [&](const Shape& shape) {
    if (!matches(shape.type_name, type.stripped().name)) return false;
    const Path start = path_to(type, shape.start);
    return !start.empty() && start.back()->type->stripped().is_pointer() &&
           matches(shape.element_name, start.back()->type->stripped().target->stripped().name) &&
           !path_to(type, shape.extent).empty();
  });
  return found == shapes.end() ? nullptr : found;
}

}  // namespace

SequenceKind sequence_kind(const CType& type) {
  const Shape* shape = shape_of(type);
  return shape != nullptr ? shape->kind : SequenceKind::none;
}

Sequence emit_sequence(Walker& walker, const Object& object) {
  const Shape& shape = *shape_of(*object.type);
  const auto follow = [&](std::string_view names) {
    Object reached = object;
    for (const Member* member : path_to(*object.type, names)) reached = walker.field(reached, *member);
    return reached;
  };
  const Object extent = follow(shape.extent);
  Sequence sequence{walker.dereference(follow(shape.start)), walker.value(extent)};
  // The pointer in Rust's Vec has lost its type.
  if (const CType* element = object.type->stripped().body().first_parameter; element && shape.kind == list)
    sequence.first.type = element;
  if (extent.type->stripped().is_pointer()) {
    ir::Builder& builder = walker.builder();
    const Operand bytes = builder.binary(Op::subtract, sequence.length, walker.address(sequence.first));
    const auto stride = static_cast<std::int64_t>(sequence.first.type->size());
    sequence.length = builder.binary(Op::divide, bytes, Operand::integer(stride));
  }
  return sequence;
}

// An empty string's pointer need not be valid.
Operand emit_text(Walker& walker, const Sequence& sequence) {
  ir::Builder& builder = walker.builder();
  const ir::LocalId result = builder.add_local(ir::Type::string);
  builder.assign(result, builder.tables().string(""));
  emit_if(builder, sequence.length,
          [&] { builder.assign(result, walker.string_at(sequence.first, sequence.length)); });
  return Operand::local(result);
}

Object emit_element(Walker& walker, const Sequence& sequence, Operand index) {
  ir::Builder& builder = walker.builder();
  const Operand is_outside = builder.binary(Op::bit_or, builder.binary(Op::less, index, Operand::integer(0)),
                                            builder.binary(Op::less_equal, sequence.length, index));
  emit_if(builder, is_outside, [&] { emit_raise(builder, "the index is outside " + sequence.first.name); });
  return walker.neighbour(sequence.first, index);
}

}  // namespace spile::target
