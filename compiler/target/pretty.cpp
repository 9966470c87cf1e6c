// The text of `$x$`, `$x$$` and `$$vars`.
#include <utility>

#include "compiler/target/sequences.hpp"
#include "compiler/target/walker.hpp"

namespace spile::target {
namespace {

using debuginfo::CType;
using debuginfo::Member;
using ir::Op;
using ir::Operand;

Operand format(ir::Builder& builder, const ir::Format& pieces, std::vector<Operand> values) {
  return builder.value(Op::format, ir::Type::string, std::move(values), builder.tables().format(pieces));
}

// Collects literal text and conversions into one format.
class Text {
 public:
  explicit Text(ir::Builder& builder) : builder_(builder) {}

  void add(const std::string& literal) { pieces_.back().text += literal; }
  void add(char conversion, Operand value, bool alternate = false) {
    pieces_.back().conversion = conversion;
    pieces_.back().alternate = alternate;
    pieces_.emplace_back();
    values_.push_back(value);
  }
  [[nodiscard]] std::size_t value_count() const { return values_.size(); }

  Operand finish() {
    if (values_.empty()) return builder_.tables().string(pieces_.back().text);
    if (pieces_.back().text.empty()) pieces_.pop_back();
    return format(builder_, pieces_, values_);
  }

 private:
  ir::Builder& builder_;
  ir::Format pieces_ = ir::Format(1);
  std::vector<Operand> values_;
};

// The string that `make` gives, or the one that `instead` gives if it faults.
Operand guarded(ir::Builder& builder, const std::function<Operand()>& make,
                const std::function<Operand()>& instead) {
  const ir::LocalId result = builder.add_local(ir::Type::string);
  emit_try(builder, [&] { builder.assign(result, make()); }, [&] { builder.assign(result, instead()); });
  return Operand::local(result);
}

// In double quotes, with C's escapes.
Operand quoted(ir::Builder& builder, Operand raw) {
  const ir::LocalId text = builder.add_local(ir::Type::string);
  const ir::LocalId index = builder.add_local(ir::Type::integer);
  const auto append = [&](Operand more) {
    builder.assign(text, builder.value(Op::concatenate, ir::Type::string, {Operand::local(text), more}));
  };
  builder.assign(text, builder.tables().string("\""));
  builder.assign(index, Operand::integer(0));
  Operand byte;
  const auto is = [&](char letter) { return builder.binary(Op::equal, byte, Operand::integer(letter)); };
  const auto append_byte = [&] {
    // %#c escapes for single quotes.
    emit_if(
        builder, builder.binary(Op::bit_or, is('"'), is('\'')),
        [&] {
          emit_if(builder, is('"'), [&] { append(builder.tables().string("\\")); });
          append(format(builder, {{.conversion = 'c'}}, {byte}));
        },
        [&] { append(format(builder, {{.conversion = 'c', .alternate = true}}, {byte})); });
    builder.assign(index, builder.binary(Op::add, Operand::local(index), Operand::integer(1)));
  };
  emit_while(
      builder, [&] { return byte = builder.binary(Op::byte_at, raw, Operand::local(index)); }, append_byte);
  append(builder.tables().string("\""));
  return Operand::local(text);
}

class Printer {
 public:
  Printer(Walker& walker, bool is_deep, int lists_around = 0)
      : walker_(walker),
        builder_(walker.builder()),
        text_(builder_),
        is_deep_(is_deep),
        lists_around_(lists_around) {}

  Operand print(const Object& object) {
    add(object, lists_around_ == 0);
    return text_.finish();
  }

 private:
  static constexpr std::size_t most_values = 32;  // after which SystemTap writes "..."
  static constexpr std::int64_t most_elements = 16;
  static constexpr int most_nested_lists = 2;  // A record may hold a list of its own type.

  void add(const Object& object, bool is_outermost) {
    try {
      const CType& type = object.type->stripped();
      if (type.is_pointer()) return add_pointer(object, is_outermost);
      const bool is_open = is_outermost || is_deep_;
      if (type.kind == CType::Kind::array) return is_open ? add_array(object) : text_.add("[...]");
      if (!type.is_record()) return add_scalar(object);
      switch (sequence_kind(type)) {
        case SequenceKind::text:
          return text_.add('s', quoted(builder_, emit_text(walker_, emit_sequence(walker_, object))));
        case SequenceKind::list:
          return is_open && lists_around_ < most_nested_lists ? add_list(object) : text_.add("[...]");
        case SequenceKind::none: break;
      }
      if (!is_open || !type.body().is_defined) return text_.add("{...}");
      bool is_first = true;
      text_.add("{");
      add_members(object, is_first);
      text_.add("}");
    } catch (const Error&) {
      text_.add("?");
    }
  }

  void add_scalar(const Object& object) {
    const CType& type = object.type->stripped();
    if (type.kind == CType::Kind::floating) return text_.add("?");
    const Operand value = walker_.value(object);
    if (!type.is_character || object.bit_size != 0) {
      return text_.add(type.is_signed || type.kind == CType::Kind::enumeration ? 'd' : 'u', value);
    }
    text_.add("'");
    text_.add('c', value, true);
    text_.add("'");
  }

  void add_pointer(const Object& object, bool is_outermost) {
    const CType& type = object.type->stripped();
    const CType& target = type.target->stripped();
    if (type.kind == CType::Kind::reference) return add(walker_.dereference(object), is_outermost);
    if (target.is_character) return add_string(walker_.value(object), object.space, {});
    const bool has_contents =
        target.kind != CType::Kind::nothing && target.kind != CType::Kind::function && !target.is_pointer();
    if (is_outermost && has_contents) return add(walker_.dereference(object), true);
    const Operand value = walker_.value(object);
    if (is_outermost && target.kind == CType::Kind::function) text_.add("<function>:");
    text_.add('p', value);
  }

  void add_array(Object object) {
    const CType& type = object.type->stripped();
    if (type.target->stripped().is_character)
      return add_string(walker_.address(object), object.space, type.count);
    while (object.type->stripped().kind == CType::Kind::array)
      object = walker_.element(object, Operand::integer(0));
    text_.add("[");
    add(object, false);
    text_.add(", ...]");
  }

  void add_list(const Object& object) {
    const Sequence list = emit_sequence(walker_, object);
    const ir::LocalId shown = builder_.add_local(ir::Type::string);
    const ir::LocalId counter = builder_.add_local(ir::Type::integer);
    const Operand index = Operand::local(counter);
    const auto append = [&](Operand more) {
      builder_.assign(shown,
                      builder_.value(Op::concatenate, ir::Type::string, {Operand::local(shown), more}));
    };
    const auto has_more = [&] { return builder_.binary(Op::less, index, list.length); };
    const auto has_more_to_show = [&] {
      return builder_.binary(Op::bit_and, has_more(),
                             builder_.binary(Op::less, index, Operand::integer(most_elements)));
    };
    builder_.assign(shown, builder_.tables().string(""));
    builder_.assign(counter, Operand::integer(0));
    emit_while(builder_, has_more_to_show, [&] {
      emit_if(builder_, index, [&] { append(builder_.tables().string(", ")); });
      append(Printer(walker_, is_deep_, lists_around_ + 1).print(walker_.neighbour(list.first, index)));
      builder_.assign(counter, builder_.binary(Op::add, index, Operand::integer(1)));
    });
    emit_if(builder_, has_more(), [&] { append(builder_.tables().string(", ...")); });
    text_.add("[");
    text_.add('s', Operand::local(shown));
    text_.add("]");
  }

  // The kernel's `char*` often points to user memory. One that cannot be read shows as its address.
  void add_string(Operand address, ir::Space space, std::optional<std::uint64_t> size) {
    const Operand most = Operand::integer(static_cast<std::int64_t>(size.value_or(INT32_MAX)));
    const ir::LocalId raw = builder_.add_local(ir::Type::string);
    const auto read = [&](ir::Space from) {
      builder_.assign(raw, builder_.value(Op::load_string, ir::Type::string, {address, most},
                                          static_cast<std::uint32_t>(from)));
    };
    const auto read_and_quote = [&] {
      if (space == ir::Space::user || size) {
        read(space);
      } else {
        emit_if(
            builder_, builder_.binary(Op::less, address, Operand::integer(0)),
            [&] { read(ir::Space::kernel); }, [&] { read(ir::Space::user); });
      }
      return quoted(builder_, Operand::local(raw));
    };
    text_.add('s', guarded(builder_, read_and_quote,
                           [&] { return format(builder_, {{.conversion = 'p'}}, {address}); }));
  }

  // Returns false once there is no room for more.
  bool add_members(const Object& record, bool& is_first) {
    for (const Member& member : record.type->stripped().body().members) {
      const CType& type = member.type->stripped();
      if (member.is_base) {
        if (!add_members(walker_.field(record, member), is_first)) return false;
        continue;
      }
      if (member.name.starts_with("_vptr") || (member.name.empty() && !type.is_record())) continue;
      if (!std::exchange(is_first, false)) text_.add(", ");
      if (text_.value_count() >= most_values) {
        text_.add("...");
        return false;
      }
      text_.add(!member.name.empty()                 ? "." + member.name + "="
                : type.kind == CType::Kind::union_of ? "<union>="
                                                     : "<class>=");
      add(walker_.field(record, member), false);
    }
    return true;
  }

  Walker& walker_;
  ir::Builder& builder_;
  Text text_;
  bool is_deep_;
  int lists_around_;
};

bool cannot_fault(const debuginfo::ValuePlace& location) {
  for (const debuginfo::Piece& piece : location.pieces) {
    if (piece.kind == debuginfo::Piece::Kind::memory) return false;
    for (const debuginfo::Term& term : piece.expression.terms) {
      if (term.kind == debuginfo::Term::Kind::load || term.kind == debuginfo::Term::Kind::user_load ||
          term.kind == debuginfo::Term::Kind::entry_register)
        return false;
    }
  }
  return true;
}

void add_plain(Walker& walker, const Object& variable, Text& text) {
  ir::Builder& builder = walker.builder();
  const CType& type = variable.type->stripped();
  try {
    if (!variable.location.is_available()) return text.add("?");
    if (sequence_kind(type) != SequenceKind::none) return text.add('s', emit_pretty(walker, variable, false));
    if (type.is_record()) return text.add("{...}");
    if (type.kind == CType::Kind::array) return text.add("[...]");
    if (cannot_fault(variable.location)) return text.add('x', walker.value(variable), true);
    const auto in_hex = [&] {
      return format(builder, {{.conversion = 'x', .alternate = true}}, {walker.value(variable)});
    };
    text.add('s', guarded(builder, in_hex, [&] { return builder.tables().string("?"); }));
  } catch (const Error&) {
    text.add("?");
  }
}

}  // namespace

Operand emit_pretty(Walker& walker, const Object& object, bool is_deep) {
  ir::Builder& builder = walker.builder();
  return guarded(
      builder, [&] { return Printer(walker, is_deep).print(object); },
      [&] { return builder.tables().string("ERROR"); });
}

Operand emit_listing(Walker& walker, const std::vector<Object>& variables, Access::Want want) {
  Text text(walker.builder());
  for (const Object& variable : variables) {
    text.add((&variable == variables.data() ? "" : " ") + variable.name.substr(1) + "=");
    if (want == Access::Want::value || !variable.location.is_available()) {
      add_plain(walker, variable, text);
    } else {
      text.add('s', emit_pretty(walker, variable, want == Access::Want::pretty_deep));
    }
  }
  return text.finish();
}

}  // namespace spile::target
