// The small operations on types and on the places of values.
#include <algorithm>
#include <array>
#include <bit>

#include "compiler/debuginfo/model/type.hpp"
#include "compiler/debuginfo/model/value_place.hpp"

namespace spile::debuginfo {
namespace {

std::string function_name(const CType& function, const char* declarator) {
  std::string parameters;
  for (const Member& parameter : function.body().members) {
    parameters += (parameters.empty() ? "" : ", ") + type_name(*parameter.type);
  }
  return type_name(*function.target) + " " + declarator + "(" + parameters + ")";
}

}  // namespace

const CType& CType::stripped() const {
  const CType* type = this;
  while (type->kind == Kind::alias || type->kind == Kind::qualified) type = type->target;
  return *type;
}

const CType::Body& CType::body() const {
  if (!cached_body) cached_body = read_body ? read_body() : Body{};
  return *cached_body;
}

std::uint64_t CType::size() const {
  const CType& type = stripped();
  if (type.is_record()) return type.body().size;
  if (type.kind == Kind::array) return type.count.value_or(0) * type.target->size();
  return type.scalar_size;
}

TypeQuery::TypeQuery(std::string_view text) : name(text) {
  constexpr std::pair<std::string_view, CType::Kind> keywords[] = {{"struct ", CType::Kind::structure},
                                                                   {"class ", CType::Kind::structure},
                                                                   {"union ", CType::Kind::union_of},
                                                                   {"enum ", CType::Kind::enumeration}};
  for (const auto& [keyword, meaning] : keywords) {
    if (!text.starts_with(keyword)) continue;
    kind = meaning;
    name = text.substr(std::min(text.find_first_not_of(' ', keyword.size()), text.size()));
  }
}

std::string type_name(const CType& type) {
  const std::string tag = type.name.empty() ? "{...}" : type.name;
  switch (type.kind) {
    case CType::Kind::nothing: return "void";
    case CType::Kind::enumeration: return "enum " + tag;
    case CType::Kind::structure: return (type.is_class ? "class " : "struct ") + tag;
    case CType::Kind::union_of: return "union " + tag;
    case CType::Kind::pointer:
      if (type.target->kind == CType::Kind::function) return function_name(*type.target, "(*) ");
      return type_name(*type.target) + "*";
    case CType::Kind::reference: return type_name(*type.target) + "&";
    case CType::Kind::array: return type_name(*type.target) + "[]";
    case CType::Kind::qualified: return type_name(*type.target) + " " + type.name;
    case CType::Kind::function: return function_name(type, "");
    default: return type.name;
  }
}

const CType& void_type() {
  static const CType type;
  return type;
}

const CType& integer_type(unsigned size, bool is_signed) {
  static const std::array<CType, 8> types = [] {
    constexpr std::array names = {"char", "short", "int", "long"};
    std::array<CType, 8> made;
    for (std::size_t i = 0; i < made.size(); ++i) {
      made[i].kind = CType::Kind::integer;
      made[i].is_signed = i % 2 == 1;
      made[i].name = std::string(made[i].is_signed ? "" : "unsigned ") + names[i / 2];
      made[i].scalar_size = 1U << (i / 2);
    }
    return made;
  }();
  return types.at(std::countr_zero(size) * 2 + (is_signed ? 1 : 0));
}

Formula Formula::apply(ir::Op op, const Formula& right) const {
  Formula result = *this;
  result.terms.insert(result.terms.end(), right.terms.begin(), right.terms.end());
  result.terms.push_back({Term::Kind::binary, static_cast<std::int64_t>(op)});
  return result;
}

Formula Formula::plus(std::int64_t offset) const {
  return offset == 0 ? *this : apply(ir::Op::add, constant(offset));
}

Formula Formula::load(unsigned bytes) const {
  Formula result = *this;
  result.terms.push_back({Term::Kind::load, bytes});
  return result;
}

ValuePlace ValuePlace::in_memory(Formula address) {
  return {{{.kind = Piece::Kind::memory, .expression = std::move(address)}}};
}

ValuePlace ValuePlace::of_value(Formula value) {
  return {{{.kind = Piece::Kind::value, .expression = std::move(value)}}};
}

ValuePlace ValuePlace::missing(std::string why) { return {{{.text = std::move(why)}}}; }

bool ValuePlace::is_available() const {
  return std::any_of(pieces.begin(), pieces.end(),
                     [](const Piece& piece) { return piece.kind != Piece::Kind::missing; });
}

}  // namespace spile::debuginfo
