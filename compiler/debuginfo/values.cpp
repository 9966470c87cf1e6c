// The small operations on types, locations and scopes.
#include <algorithm>
#include <array>
#include <bit>

#include "compiler/debuginfo/binary.hpp"

namespace spile::debuginfo {
namespace {

std::string function_name(const Type& function, const char* declarator) {
  std::string parameters;
  for (const Member& parameter : function.body().members) {
    parameters += (parameters.empty() ? "" : ", ") + type_name(*parameter.type);
  }
  return type_name(*function.target) + " " + declarator + "(" + parameters + ")";
}

}  // namespace

const Type& Type::stripped() const {
  const Type* type = this;
  while (type->kind == Kind::alias || type->kind == Kind::qualified) type = type->target;
  return *type;
}

const Type::Body& Type::body() const {
  if (!cached_body) cached_body = read_body ? read_body() : Body{};
  return *cached_body;
}

std::uint64_t Type::size() const {
  const Type& type = stripped();
  if (type.is_record()) return type.body().size;
  if (type.kind == Kind::array) return type.count.value_or(0) * type.target->size();
  return type.scalar_size;
}

std::string type_name(const Type& type) {
  const std::string tag = type.name.empty() ? "{...}" : type.name;
  switch (type.kind) {
    case Type::Kind::nothing: return "void";
    case Type::Kind::enumeration: return "enum " + tag;
    case Type::Kind::structure: return (type.is_class ? "class " : "struct ") + tag;
    case Type::Kind::union_of: return "union " + tag;
    case Type::Kind::pointer:
      if (type.target->kind == Type::Kind::function) return function_name(*type.target, "(*) ");
      return type_name(*type.target) + "*";
    case Type::Kind::reference: return type_name(*type.target) + "&";
    case Type::Kind::array: return type_name(*type.target) + "[]";
    case Type::Kind::qualified: return type_name(*type.target) + " " + type.name;
    case Type::Kind::function: return function_name(type, "");
    default: return type.name;
  }
}

const Type& void_type() {
  static const Type type;
  return type;
}

const Type& integer_type(unsigned size, bool is_signed) {
  static const std::array<Type, 8> types = [] {
    constexpr std::array names = {"char", "short", "int", "long"};
    std::array<Type, 8> made;
    for (std::size_t i = 0; i < made.size(); ++i) {
      made[i].kind = Type::Kind::integer;
      made[i].is_signed = i % 2 == 1;
      made[i].name = std::string(made[i].is_signed ? "" : "unsigned ") + names[i / 2];
      made[i].scalar_size = 1U << (i / 2);
    }
    return made;
  }();
  return types.at(std::countr_zero(size) * 2 + (is_signed ? 1 : 0));
}

Expression Expression::apply(ir::Op op, const Expression& right) const {
  Expression result = *this;
  result.terms.insert(result.terms.end(), right.terms.begin(), right.terms.end());
  result.terms.push_back({Term::Kind::binary, static_cast<std::int64_t>(op)});
  return result;
}

Expression Expression::plus(std::int64_t offset) const {
  return offset == 0 ? *this : apply(ir::Op::add, constant(offset));
}

Expression Expression::load(unsigned bytes) const {
  Expression result = *this;
  result.terms.push_back({Term::Kind::load, bytes});
  return result;
}

Location Location::in_memory(Expression address) {
  return {{{.kind = Piece::Kind::memory, .expression = std::move(address)}}};
}

Location Location::of_value(Expression value) {
  return {{{.kind = Piece::Kind::value, .expression = std::move(value)}}};
}

Location Location::missing(std::string why) { return {{{.text = std::move(why)}}}; }

bool Location::is_available() const {
  return std::any_of(pieces.begin(), pieces.end(),
                     [](const Piece& piece) { return piece.kind != Piece::Kind::missing; });
}

const Scope::Contents& Scope::contents() const {
  if (!contents_) contents_ = read_();
  return *contents_;
}

std::optional<Variable> Scope::find(std::string_view name) const {
  if (name == "return") return contents().result;
  for (const Variable& variable : contents().variables) {
    if (variable.name == name) return variable;
  }
  if (const ScopePtr outer = contents().surroundings ? contents().surroundings() : nullptr)
    return outer->find(name);
  if (origin_.binary == nullptr || !origin_.unit_address) return {};
  return origin_.binary->find_unit_global(name, *origin_.unit_address);
}

}  // namespace spile::debuginfo
