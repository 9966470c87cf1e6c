#include "compiler/target/access.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <stdexcept>

#include "compiler/target/entry_values.hpp"
#include "compiler/target/sequences.hpp"
#include "compiler/target/walker.hpp"
#include "platform/base/text.hpp"

namespace spile::target {
namespace {

using debuginfo::Binary;
using debuginfo::CType;
using debuginfo::Scope;
using debuginfo::Variable;
using ir::Operand;

Binary* own_binary(const Context& context) {
  return context.scope != nullptr ? context.scope->origin().binary : nullptr;
}

std::optional<debuginfo::Address> place_in(const Context& context, const Binary& binary) {
  return own_binary(context) == &binary ? context.scope->origin().unit_address : std::nullopt;
}

// Tries each binary of a list such as "a:b", or for an empty one the probe's own, until `look` finds `what`.
template <typename Look>
auto search(const Context& context, const std::string& binary_names, const std::string& what,
            const Look& look) {
  std::string reasons;
  for (std::size_t start = 0, end = 0; start <= binary_names.size(); start = end + 1) {
    end = std::min(binary_names.find(':', start), binary_names.size());
    const std::string binary_name = binary_names.substr(start, end - start);
    try {
      Binary* binary = binary_name.empty() ? own_binary(context) : &context.catalog.named(binary_name);
      if (binary == nullptr) binary = &context.catalog.kernel().image();
      if (auto found = look(*binary, binary_name)) return *found;
      if (!binary->has_dwarf()) reasons += "; " + binary->missing_dwarf_advice();
    } catch (const std::runtime_error& problem) {
      reasons += std::string("; ") + problem.what();
    }
  }
  const std::string where = !binary_names.empty()            ? binary_names
                            : own_binary(context) != nullptr ? own_binary(context)->name()
                                                             : "kernel";
  throw Error{fmt::format("{} not found in '{}'{}", what, where, reasons)};
}

// Compilers spell C's integer types in several ways, and leave out those that a program does not use.
const CType* plain_integer(std::string_view name) {
  unsigned size = 4;
  bool is_signed = true;
  const std::vector<std::string_view> words = split(name, " ");
  for (const std::string_view word : words) {
    if (word == "unsigned") {
      is_signed = false;
    } else if (word == "short" || word == "long") {
      size = word == "short" ? 2 : 8;
    } else if (word != "int" && word != "signed") {
      return nullptr;
    }
  }
  return words.empty() ? nullptr : &debuginfo::integer_type(size, is_signed);
}

// BTF makes an array of several dimensions into one of a single dimension, which takes no second index.
bool has_second_index(const std::vector<Step>& steps) {
  const auto are_indexes = [](const Step& first, const Step& second) {
    return first.member.empty() && second.member.empty();
  };
  return std::ranges::adjacent_find(steps, are_indexes) != steps.end();
}

// `steps` are those that will be taken from the type.
Pointee type_named(const Context& context, const std::string& name, const std::string& binary_names,
                   const std::vector<Step>& steps = {}) {
  const auto look = [&](Binary& binary, const std::string& binary_name) -> std::optional<Pointee> {
    const std::optional<debuginfo::Address> near = place_in(context, binary);
    const CType* type = has_second_index(steps) ? binary.find_dwarf_type(name, near) : nullptr;
    if (type == nullptr) type = binary.find_type(name, near);
    if (type == nullptr && binary.is_64_bit()) type = plain_integer(name);
    if (type == nullptr && binary_name.starts_with("kernel<")) {
      if (Binary* headers = context.catalog.kernel_headers(binary_name)) type = headers->find_type(name);
    }
    if (type == nullptr) return {};
    return Pointee{type, binary.space()};
  };
  return search(context, binary_names, fmt::format("type definition '{}'", name), look);
}

Object object_of(const Variable& variable, Binary* binary, ir::Space space) {
  return {.type = variable.type,
          .space = space,
          .location = variable.location,
          .binary = binary,
          .name = "$" + variable.name};
}

Object object_in(const Scope& scope, const Variable& variable) {
  return object_of(variable, scope.origin().binary, variable.space.value_or(scope.origin().space));
}

std::vector<std::string> readable_names(const Scope& scope, const std::string& wanted) {
  std::vector<std::string> names;
  if (scope.contents().result) names.emplace_back("$return");
  for (const Variable& variable : scope.contents().variables) {
    if (variable.location.is_available()) names.push_back("$" + variable.name);
  }
  return nearest_first("$" + wanted, std::move(names));
}

// BTF does not say which of the kernel's enumerators a function sees. Those in lower case are left out, so
// that @defined() of a parameter that is gone does not find a stranger.
std::optional<Object> find_enumerator(const Scope& scope, const std::string& name) {
  Binary* binary = scope.origin().binary;
  const bool has_capital = std::ranges::any_of(name, [](char letter) { return std::isupper(letter) != 0; });
  if (binary == nullptr || (binary->kind() != Binary::Kind::user && !has_capital)) return {};
  const std::optional<std::int64_t> value = binary->find_enumerator(name, scope.origin().unit_address);
  if (!value) return {};
  return object_in(scope, {name, &debuginfo::integer_type(sizeof(std::int64_t), true),
                           debuginfo::ValuePlace::of_value(debuginfo::Formula::constant(*value))});
}

Object find_local(const Context& context, const std::string& name) {
  const Scope& scope = *context.scope;
  if (const std::optional<Variable> variable = scope.find(name)) {
    if (variable->location.is_available()) return object_in(scope, *variable);
    const std::string why =
        variable->location.pieces.empty() ? "it is empty" : variable->location.pieces[0].text;
    throw Error{fmt::format("'${}' is not accessible here: {}", name, why), readable_names(scope, name)};
  }
  if (std::optional<Object> enumerator = find_enumerator(scope, name)) return *std::move(enumerator);
  std::string message = fmt::format("unable to find local '{}'", name);
  if (name == "return") {
    message = scope.origin().is_return ? "the function has no known return value"
                                       : "$return is only valid in .return probes";
  }
  if (!scope.contents().advice.empty()) message += "; " + scope.contents().advice;
  throw Error{message, readable_names(scope, name)};
}

Object root_of(const Context& context, const Named& named, bool needs_type) {
  const std::size_t at = named.name.find('@');
  if (at == std::string::npos && named.binary_name.empty() && context.scope != nullptr &&
      (!named.reaches_other_units || context.scope->find(named.name))) {
    return find_local(context, named.name);
  }
  const std::string name = named.name.substr(0, at);
  const std::string file = at == std::string::npos ? "" : named.name.substr(at + 1);
  const auto look = [&](Binary& binary, const std::string&) -> std::optional<Object> {
    std::optional<Variable> variable = binary.find_global(name, file, place_in(context, binary));
    if (!variable && !needs_type && file.empty()) variable = binary.find_untyped_global(name);
    if (!variable) return {};
    return object_of(*variable, &binary, binary.space());
  };
  return search(context, named.binary_name, fmt::format("global variable '{}'", named.name), look);
}

Object object_at(const Pointee& pointee, Operand pointer) {
  return {.type = pointee.type, .space = pointee.space, .address = pointer, .name = type_name(*pointee.type)};
}

Result list_group(const Context& context, Group group, const Access& access, Walker& walker) {
  if (!access.steps.empty() || access.want == Access::Want::address)
    throw Error{"a list of variables is only a string"};
  if (context.scope == nullptr) throw Error{"this probe has no variables to list"};
  const Scope& scope = *context.scope;
  if (group == Group::result && !scope.origin().is_return)
    throw Error{"$$return is only valid in .return probes"};
  std::vector<Object> listed;
  if (group == Group::result && scope.contents().result)
    listed.push_back(object_in(scope, *scope.contents().result));
  for (const Variable& variable : scope.contents().variables) {
    const bool is_hidden = std::any_of(listed.begin(), listed.end(),
                                       [&](const Object& each) { return each.name == "$" + variable.name; });
    if (!is_hidden &&
        (group == Group::vars || group == (variable.is_parameter ? Group::parms : Group::locals))) {
      listed.push_back(object_in(scope, variable));
    }
  }
  return {.type = ir::Type::string, .value = emit_listing(walker, listed, access.want)};
}

Result finish(const Object& reached, Access::Want want, Walker& walker) {
  Result result{.c_type = reached.type};
  if (want == Access::Want::pretty || want == Access::Want::pretty_deep) {
    result.type = ir::Type::string;
    result.value = emit_pretty(walker, reached, want == Access::Want::pretty_deep);
    return result;
  }
  // A reference to a record gives its address, as a pointer would. Any other gives the value.
  const CType& declared = reached.type->stripped();
  const bool is_record_reference =
      declared.kind == CType::Kind::reference && declared.target->stripped().is_record();
  const Object object = walker.without_reference(reached);
  const CType& type = object.type->stripped();
  if (want == Access::Want::value && !is_record_reference && sequence_kind(type) == SequenceKind::text)
    return {.type = ir::Type::string, .value = emit_text(walker, emit_sequence(walker, object))};
  const bool gives_address =
      want == Access::Want::address || is_record_reference || type.kind == CType::Kind::array;
  result.value = gives_address ? walker.address(object) : walker.value(object);
  const CType* pointee = gives_address ? object.type : type.is_pointer() ? type.target : nullptr;
  if (pointee != nullptr && pointee->stripped().kind != CType::Kind::nothing)
    result.pointee = {pointee, object.space};
  return result;
}

// What `->length` and `->text` give for a string, slice or vector, which may be behind a pointer.
std::optional<Result> property_of(const Object& object, const std::string& name, Walker& walker) {
  const CType& type = object.type->stripped();
  const SequenceKind kind = sequence_kind(type.is_pointer() ? *type.target : type);
  const bool is_text = kind == SequenceKind::text && name == "text";
  if (!is_text && (kind == SequenceKind::none || name != "length")) return {};
  const Sequence sequence = emit_sequence(walker, type.is_pointer() ? walker.dereference(object) : object);
  if (is_text) return Result{.type = ir::Type::string, .value = emit_text(walker, sequence)};
  return Result{.value = sequence.length};
}

Object indexed(const Object& object, Operand index, Walker& walker) {
  if (sequence_kind(*object.type) == SequenceKind::none) return walker.element(object, index);
  return emit_element(walker, emit_sequence(walker, object), index);
}

Result walk(const Context& context, const Access& access, Walker& walker) {
  if (const auto* group = std::get_if<Group>(&access.root))
    return list_group(context, *group, access, walker);
  Object object;
  if (const auto* named = std::get_if<Named>(&access.root))
    object = root_of(context, *named, access.want != Access::Want::address || !access.steps.empty());
  if (const auto* typed = std::get_if<Typed>(&access.root))
    object = object_at(typed->pointee, typed->pointer);
  if (const auto* cast = std::get_if<Cast>(&access.root)) {
    object = object_at(type_named(context, cast->type, cast->binary_name, access.steps), cast->pointer);
  }
  for (std::size_t i = 0; i < access.steps.size(); ++i) {
    const Step& step = access.steps[i];
    // The pointer of a cast may be indexed like any other.
    const bool indexes_root = i == 0 && object.address && object.type->stripped().kind != CType::Kind::array;
    try {
      if (!step.member.empty()) {
        if (i + 1 == access.steps.size() && access.want == Access::Want::value &&
            access.assigned == Operand{}) {
          if (std::optional<Result> property = property_of(object, step.member, walker)) return *property;
        }
        object = walker.member(object, step.member);
      } else {
        object = indexes_root ? walker.neighbour(object, step.index)
                              : indexed(walker.without_reference(object), step.index, walker);
      }
    } catch (Error& error) {
      error.step = i;
      throw;
    }
  }
  if (access.assigned == Operand{}) return finish(object, access.want, walker);
  if (access.want != Access::Want::value)
    throw Error{"only a variable, a member or an element can be written"};
  walker.assign(walker.without_reference(object), access.assigned);
  return {.value = access.assigned};
}

// Code that is emitted only to be looked at.
struct Rehearsal {
  Rehearsal(const Context& context, Access access) : tables(program), builder(tables, function) {
    const auto stand_in = [this](Operand& operand) {
      if (!operand.is_integer()) operand = Operand::local(builder.add_local(ir::Type::integer));
    };
    if (auto* cast = std::get_if<Cast>(&access.root)) stand_in(cast->pointer);
    if (auto* typed = std::get_if<Typed>(&access.root)) stand_in(typed->pointer);
    for (Step& step : access.steps) stand_in(step.index);
    EntryValues entry_values;
    result = emit({context.catalog, context.scope, context.entry_values != nullptr ? &entry_values : nullptr},
                  access, builder);
  }

  ir::Program program;
  ir::Function function;
  ir::Tables tables;
  ir::Builder builder;
  Result result;
};

// Enough of a type to tell it from a namesake.
std::string outline(const CType* type) {
  if (type == nullptr) return {};
  const CType& plain = type->stripped();
  if (plain.is_pointer() || plain.kind == CType::Kind::array)
    return (plain.is_pointer() ? "*" : "[]") + outline(plain.target);
  std::string text = fmt::format("{} {}", type_name(plain), plain.size());
  if (plain.is_record()) {
    for (const debuginfo::Member& member : plain.body().members)
      text += fmt::format(" {}@{}", member.name, member.bit_offset);
  }
  return text;
}

}  // namespace

bool Pointee::operator==(const Pointee& other) const {
  return space == other.space && (type == other.type || outline(type) == outline(other.type));
}

Result emit(const Context& context, const Access& access, ir::Builder& builder) {
  Walker walker(context, builder);
  try {
    Result result = walk(context, access, walker);
    result.reads_memory = walker.has_read_memory();
    return result;
  } catch (const Error& error) {
    return {error};
  } catch (const std::runtime_error& problem) {
    return {Error{problem.what()}};
  }
}

Result check(const Context& context, const Access& access) {
  Result result = Rehearsal(context, access).result;
  result.value = {};
  return result;
}

std::string signature(const Context& context, const Access& access) {
  const Rehearsal rehearsal(context, access);
  if (rehearsal.result.error) return {};
  std::string bytes;
  const auto add = [&](auto... numbers) {
    for (const std::int64_t number : {static_cast<std::int64_t>(numbers)...}) {
      bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
    }
  };
  const auto add_text = [&](const std::string& text) { bytes.append(text.c_str(), text.size() + 1); };
  for (const ir::Block& block : rehearsal.function.blocks) {
    add(block.code.size(), block.on_fault, block.end.target, block.end.otherwise, block.end.value.value);
    for (const ir::Instruction& instruction : block.code) {
      add(instruction.op, instruction.result, instruction.subject, instruction.detail,
          instruction.arguments.size());
      for (const Operand& argument : instruction.arguments) add(argument.kind, argument.value);
    }
  }
  for (const std::string& text : rehearsal.program.strings) add_text(text);
  for (const ir::Format& format : rehearsal.program.formats) {
    for (const ir::FormatPiece& piece : format)
      add_text(piece.text + piece.conversion + (piece.alternate ? "#" : ""));
  }
  for (const ir::Address& address : rehearsal.program.addresses) {
    add_text(fmt::format("{} {} {}", address.module, address.base, address.offset));
  }
  const Result& result = rehearsal.result;
  add(result.value.kind, result.value.value, result.pointee.space);
  add_text(outline(result.pointee.type));
  if (result.c_type != nullptr && result.c_type->stripped().kind == CType::Kind::enumeration)
    add_text(outline(result.c_type));
  return bytes;
}

std::variant<std::int64_t, Error> constant(const Context& context, const std::string& name,
                                           const std::string& binary_name) {
  const auto look = [&](Binary& binary, const std::string& each) {
    std::optional<std::int64_t> value = binary.find_enumerator(name, place_in(context, binary));
    if (!value && each.find('<') != std::string::npos) value = context.catalog.header_constant(each, name);
    return value;
  };
  try {
    return search(context, binary_name, fmt::format("constant '{}'", name), look);
  } catch (const Error& error) {
    return error;
  }
}

std::variant<Pointee, Error> find_type(const Context& context, const std::string& name,
                                       const std::string& binary_name) {
  try {
    return type_named(context, name, binary_name);
  } catch (const Error& error) {
    return error;
  }
}

Result emit_enumerator_name(const CType& enumeration, Operand value, ir::Builder& builder) {
  const CType& type = enumeration.stripped();
  if (type.kind != CType::Kind::enumeration)
    return {Error{fmt::format("'{}' is not an enumeration", type_name(enumeration))}};
  const ir::LocalId name = builder.add_local(ir::Type::string);
  const ir::BlockId done = builder.add_block();
  for (const debuginfo::Enumerator& enumerator : type.body().enumerators) {
    emit_if(builder, builder.binary(ir::Op::equal, value, Operand::integer(enumerator.value)), [&] {
      builder.assign(name, builder.tables().string(enumerator.name));
      builder.jump(done);
    });
  }
  builder.assign(name, builder.value(ir::Op::format, ir::Type::string, {value},
                                     builder.tables().format({{.conversion = 'd'}})));
  builder.jump(done);
  builder.move_to(done);
  return {.type = ir::Type::string, .value = Operand::local(name)};
}

std::vector<std::string> list_variables(const Scope& scope) {
  std::vector<std::string> listed;
  const auto add = [&](const Variable& variable) {
    const std::string start = "$" + variable.name + ":";
    const bool is_hidden = std::any_of(listed.begin(), listed.end(),
                                       [&](const std::string& each) { return each.starts_with(start); });
    if (!is_hidden && variable.location.is_available()) listed.push_back(start + type_name(*variable.type));
  };
  if (scope.contents().result) add(*scope.contents().result);
  for (const Variable& variable : scope.contents().variables) add(variable);
  return listed;
}

}  // namespace spile::target
