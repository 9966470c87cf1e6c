#include "compiler/debuginfo/dwarf/types.hpp"

#include <dwarf.h>

#include <algorithm>
#include <set>

#include "compiler/debuginfo/model/names.hpp"

namespace spile::debuginfo::dwarf {
namespace {

std::optional<CType::Kind> tagged_kind(int tag) {
  switch (tag) {
    case DW_TAG_class_type:
    case DW_TAG_structure_type: return CType::Kind::structure;
    case DW_TAG_union_type: return CType::Kind::union_of;
    case DW_TAG_enumeration_type: return CType::Kind::enumeration;
    default: return {};
  }
}

// Compilers use a signed form for each negative enumerator.
std::int64_t enumerator_value(const Die& die) {
  return static_cast<std::int64_t>(die.number(DW_AT_const_value).value_or(0));
}

// GCC does not mark the classes that are passed through a hidden pointer, so apply the C++ ABI's rule.
bool is_nontrivial_for_calls(const Die& record, int depth = 0) {
  if (const auto convention = record.number(DW_AT_calling_convention))
    return convention == DW_CC_pass_by_reference;
  const std::string_view class_name = record.name().substr(0, record.name().find('<'));
  const auto peeled = [](Die type) {
    if (type) dwarf_peel_type(type.raw(), type.raw());
    return type;
  };
  for (const Die& child : record.children()) {
    const int tag = child.tag();
    if (child.number(DW_AT_virtuality).value_or(0) != 0) return true;
    if ((tag == DW_TAG_member || tag == DW_TAG_inheritance) && !child.has_own(DW_AT_declaration)) {
      Die type = peeled(child.reference(DW_AT_type));
      if (type && type.tag() == DW_TAG_array_type) type = peeled(type.reference(DW_AT_type));
      if (type && tagged_kind(type.tag()) && depth < 16 && is_nontrivial_for_calls(type, depth + 1))
        return true;
    }
    if (tag != DW_TAG_subprogram || child.flag(DW_AT_artificial) || child.flag(DW_AT_deleted)) continue;
    if (child.number(DW_AT_defaulted) == DW_DEFAULTED_in_class) continue;
    if (child.name().starts_with('~')) return true;
    const std::vector<Die> parameters = child.children();
    if (child.name() != class_name || parameters.size() != 2) continue;
    const Die source = parameters[1].reference(DW_AT_type);
    if (source && source.tag() != DW_TAG_pointer_type && !(peeled(source) == record) &&
        peeled(source.reference(DW_AT_type)) == record) {
      return true;
    }
  }
  return false;
}

}  // namespace

std::string Types::qualified_name(const Die& die) {
  Die declared = die.origin();
  if (const Die specification = declared.reference(DW_AT_specification)) declared = specification;
  std::string name(die.name());
  if (is_c_family(declared.unit()) && !is_cplusplus(declared.unit())) return name;
  for (const Die& scope : file_.ancestors(declared)) {
    const bool is_open_enum = scope.tag() == DW_TAG_enumeration_type && !scope.flag(DW_AT_enum_class);
    if (scope.name().empty() || is_open_enum) continue;
    if (scope.tag() == DW_TAG_namespace || tagged_kind(scope.tag()))
      name.insert(0, std::string(scope.name()) + "::");
  }
  return name;
}

const CType& Types::of(const Die& entry) { return from(entry.reference(DW_AT_type)); }

const CType& Types::from(const Die& die) {
  if (!die) return void_type();
  if (die.has_own(DW_AT_signature)) return from(die.reference(DW_AT_signature));
  if (const auto known = types_.find(die.id()); known != types_.end()) return known->second;
  // The slot reads as void until it is filled, which ends the cycles of a damaged file.
  CType& slot = types_[die.id()];
  CType type;
  describe(die, type);
  const CType* end = type.target;
  while (end != nullptr && end != &slot) end = end->target;
  if (end == nullptr) slot = std::move(type);
  return slot;
}

void Types::describe(const Die& die, CType& type) {
  type.name = die.name();
  type.scalar_size = die.number(DW_AT_byte_size).value_or(0);
  const auto derive = [&](CType::Kind kind, const char* qualifier = nullptr) {
    type.kind = kind;
    type.target = &of(die);
    if (qualifier != nullptr) type.name = qualifier;
    if (type.is_pointer()) type.scalar_size = file_.elf().is_64_bit() ? 8 : 4;
  };
  switch (die.tag()) {
    case DW_TAG_base_type: {
      const std::uint64_t encoding = die.number(DW_AT_encoding).value_or(0);
      const bool is_floating =
          encoding == DW_ATE_float || encoding == DW_ATE_complex_float || encoding == DW_ATE_decimal_float;
      type.kind = is_floating ? CType::Kind::floating : CType::Kind::integer;
      type.is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
      type.is_character = encoding == DW_ATE_signed_char || encoding == DW_ATE_unsigned_char;
      break;
    }
    case DW_TAG_enumeration_type:
      type.kind = CType::Kind::enumeration;
      type.is_signed = of(die).stripped().is_signed || die.number(DW_AT_encoding) == DW_ATE_signed;
      type.read_body = [die] {
        CType::Body body;
        for (const Die& child : die.children()) {
          body.enumerators.push_back({std::string(child.name()), enumerator_value(child)});
        }
        return body;
      };
      break;
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
      type.kind = *tagged_kind(die.tag());
      type.is_class = die.tag() == DW_TAG_class_type;
      type.read_body = [this, die] { return read_record(die, from(die)); };
      break;
    case DW_TAG_ptr_to_member_type:
    case DW_TAG_pointer_type: derive(CType::Kind::pointer); break;
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type: derive(CType::Kind::reference); break;
    case DW_TAG_typedef: derive(CType::Kind::alias); break;
    case DW_TAG_const_type: derive(CType::Kind::qualified, "const"); break;
    case DW_TAG_volatile_type: derive(CType::Kind::qualified, "volatile"); break;
    case DW_TAG_restrict_type: derive(CType::Kind::qualified, "restrict"); break;
    case DW_TAG_atomic_type: derive(CType::Kind::qualified, "_Atomic"); break;
    case DW_TAG_array_type: describe_array(die, type); break;
    case DW_TAG_subroutine_type:
      derive(CType::Kind::function);
      type.read_body = [this, die] {
        CType::Body body;
        for (const Die& child : die.children()) {
          if (child.tag() == DW_TAG_formal_parameter) body.members.push_back({.type = &of(child)});
        }
        return body;
      };
      break;
    default: break;
  }
}

// One entry holds all the dimensions, the outermost first.
void Types::describe_array(const Die& die, CType& type) {
  const std::vector<Die> dimensions = die.children();
  type = {.kind = CType::Kind::array, .target = &of(die)};
  for (std::size_t i = dimensions.size(); i-- > 0;) {
    const std::optional<std::uint64_t> last = dimensions[i].number(DW_AT_upper_bound);
    type.count = last ? *last + 1 : dimensions[i].number(DW_AT_count);
    if (type.count == 0) type.count.reset();
    if (i > 0) type = {.kind = CType::Kind::array, .target = &inner_arrays_.emplace_back(type)};
  }
}

CType::Body Types::read_record(const Die& die, const CType& type) {
  if (die.has_own(DW_AT_declaration)) {
    const std::string name = qualified_name(die);
    TypeQuery query(name);
    query.kind = type.kind;
    const CType* defined = elsewhere_ ? elsewhere_(query) : find_type(query, {});
    return defined != nullptr ? defined->body() : CType::Body{.is_defined = false};
  }
  CType::Body body{.size = die.number(DW_AT_byte_size).value_or(0)};
  for (const Die& child : die.children()) {
    const bool is_stored = child.tag() == DW_TAG_member || child.tag() == DW_TAG_inheritance;
    if (is_stored && !child.has_own(DW_AT_declaration)) body.members.push_back(read_member(child));
    if (child.tag() == DW_TAG_template_type_parameter && body.first_parameter == nullptr)
      body.first_parameter = &of(child);
  }
  body.is_passed_by_reference = is_nontrivial_for_calls(die);
  return body;
}

Member Types::read_member(const Die& die) {
  Member member{.name = std::string(die.name()),
                .type = &of(die),
                .bit_size = static_cast<std::uint32_t>(die.number(DW_AT_bit_size).value_or(0)),
                .is_base = die.tag() == DW_TAG_inheritance};
  std::optional<Dwarf_Attribute> place = die.attribute(DW_AT_data_member_location);
  Dwarf_Op* ops = nullptr;
  std::size_t count = 0;
  if (place && dwarf_getlocation(&*place, &ops, &count) == 0 && count > 0) {
    if (count == 1) member.bit_offset = ops[0].number * 8;
    // A virtual base is at: dup, deref, a constant, minus, deref, plus.
    if (count == 6 && ops[3].atom == DW_OP_minus) {
      const bool is_literal = ops[2].atom >= DW_OP_lit0 && ops[2].atom <= DW_OP_lit31;
      member.vtable_slot = is_literal ? ops[2].atom - DW_OP_lit0 : ops[2].number;
    }
  }
  member.bit_offset += die.number(DW_AT_data_bit_offset).value_or(0);
  // Before DWARF 4 the offset counts from the top bit of the field's storage unit.
  if (const std::optional<std::uint64_t> from_top = die.number(DW_AT_bit_offset)) {
    member.bit_offset +=
        die.number(DW_AT_byte_size).value_or(member.type->size()) * 8 - *from_top - member.bit_size;
  }
  return member;
}

Die Types::find(std::string_view name, std::optional<std::uint32_t> unit, const Filter& wanted) {
  const std::string_view last = split_last_scope(name).second;
  Die in_other_scope;
  if (!unit && !directory_) directory_.emplace(file_);
  for (const std::uint32_t each : unit ? std::vector{*unit} : directory_->units_with(last)) {
    const auto [names, is_new] = names_.try_emplace(each);
    if (const Die root = file_.unit_entry(each); is_new && root) {
      std::set<const void*> imported;
      Names& known = names->second;
      visit_names(root, imported,
                  [&](const Die& die, std::string_view own, std::size_t) { known.emplace(own, die); });
    }
    Die found;
    for (auto [entry, end] = names->second.equal_range(last); entry != end; ++entry) {
      const Die& die = entry->second;
      if (!wanted(die)) continue;
      const std::string qualified = qualified_name(die);
      if (qualified == name) found = die;
      if (!in_other_scope && qualified.ends_with("::" + std::string(name))) in_other_scope = die;
    }
    if (found) return found;
  }
  return in_other_scope;
}

const CType* Types::find_type(const TypeQuery& query, std::optional<std::uint32_t> unit) {
  const auto [known, is_new] = found_types_.try_emplace({std::string(query.name), query.kind, unit});
  if (!is_new) return known->second;
  const auto is_tagged = [&](const Die& die) {
    const std::optional<CType::Kind> kind = tagged_kind(die.tag());
    return kind && query.kind.value_or(*kind) == kind && !die.has_own(DW_AT_declaration);
  };
  Die found = find(query.name, unit, [&](const Die& die) {
    return is_tagged(die) || (!query.kind && (die.tag() == DW_TAG_typedef || die.tag() == DW_TAG_base_type));
  });
  // A tag goes before a typedef of the same name, which may be for a pointer.
  if (found && !is_tagged(found)) {
    Die target = found;
    while (target && !tagged_kind(target.tag()) && from(target).target != nullptr)
      target = target.reference(DW_AT_type);
    if (target && target.name() == found.name()) found = target;
  }
  return known->second = found ? &from(found) : nullptr;
}

std::optional<std::int64_t> Types::find_enumerator(std::string_view name, std::optional<std::uint32_t> unit) {
  const Die found = find(name, unit, [](const Die& die) { return die.tag() == DW_TAG_enumerator; });
  if (!found) return {};
  return enumerator_value(found);
}

Die Types::find_variable(std::string_view name, std::optional<std::uint32_t> unit) {
  const auto is_variable = [](const Die& die) { return die.tag() == DW_TAG_variable; };
  const auto is_definition = [&](const Die& die) {
    return is_variable(die) && !die.has_own(DW_AT_declaration);
  };
  const Die defined = unit ? find(name, unit, is_definition) : Die();
  return defined ? defined : find(name, unit, is_variable);
}

}  // namespace spile::debuginfo::dwarf
