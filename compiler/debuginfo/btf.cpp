#include "compiler/debuginfo/btf.hpp"

#include <linux/btf.h>

#include <cstring>
#include <stdexcept>
#include "platform/base/files.hpp"

namespace spile::debuginfo {
namespace {

constexpr std::string_view tracepoint_prefix = "btf_trace_";

unsigned kind_of(const btf_type& entry) { return BTF_INFO_KIND(entry.info); }
unsigned count_of(const btf_type& entry) { return BTF_INFO_VLEN(entry.info); }
bool flag_of(const btf_type& entry) { return BTF_INFO_KFLAG(entry.info) != 0; }

template <typename Item>
const Item& item(const btf_type& entry, std::size_t index = 0) {
  return reinterpret_cast<const Item*>(&entry + 1)[index];
}

// Its name's offset, and its value.
std::pair<std::uint32_t, std::int64_t> enumerator(const btf_type& entry, unsigned index) {
  if (kind_of(entry) == BTF_KIND_ENUM64) {
    const auto& wide = item<btf_enum64>(entry, index);
    return {wide.name_off, std::uint64_t{wide.val_hi32} << 32 | wide.val_lo32};
  }
  const auto& narrow = item<btf_enum>(entry, index);
  if (flag_of(entry)) return {narrow.name_off, narrow.val};
  return {narrow.name_off, static_cast<std::uint32_t>(narrow.val)};
}

constexpr std::uint32_t enum_kinds = btf_kind_bit(BTF_KIND_ENUM) | btf_kind_bit(BTF_KIND_ENUM64);

}  // namespace

Btf::Btf(std::string_view bytes, Btf* kernel, std::string_view stand_ins)
    : kernel_(kernel),
      stand_ins_(stand_ins.empty() ? nullptr : std::make_unique<BtfTable>(stand_ins)),
      table_(bytes, stand_ins_ || kernel == nullptr ? stand_ins_.get() : &kernel->table_) {}

const CType& Btf::type(std::uint32_t id) {
  if (id == 0) return void_type();
  if (id < table_.first_id() && !stand_ins_) return kernel_->type(id);
  const btf_type& entry = table_.entry(id);
  if (kind_of(entry) == BTF_KIND_TYPE_TAG) return type(entry.type);
  const auto [slot, is_new] = types_.try_emplace(id);
  CType& made = slot->second;
  if (!is_new) return made;

  made.name = table_.text(entry.name_off);
  const auto derive = [&](CType::Kind kind, std::uint32_t target, const char* qualifier = nullptr) {
    made.target = &type(target);
    made.kind = kind;
    if (qualifier != nullptr) made.name = qualifier;
  };
  const auto with_body = [&](CType::Kind kind) {
    made.kind = kind;
    made.read_body = [this, id] { return body(id); };
  };
  switch (kind_of(entry)) {
    case BTF_KIND_INT:
      made.kind = CType::Kind::integer;
      made.scalar_size = entry.size;
      made.is_signed = (BTF_INT_ENCODING(item<std::uint32_t>(entry)) & BTF_INT_SIGNED) != 0;
      made.is_character = made.name.ends_with("char");
      break;
    case BTF_KIND_FLOAT:
      made.kind = CType::Kind::floating;
      made.scalar_size = entry.size;
      break;
    case BTF_KIND_ENUM:
    case BTF_KIND_ENUM64:
      with_body(CType::Kind::enumeration);
      made.scalar_size = entry.size;
      made.is_signed = flag_of(entry);
      break;
    case BTF_KIND_PTR:
      derive(CType::Kind::pointer, entry.type);
      made.scalar_size = sizeof(Address);
      break;
    case BTF_KIND_ARRAY:
      derive(CType::Kind::array, item<btf_array>(entry).type);
      if (const std::uint32_t count = item<btf_array>(entry).nelems; count != 0) made.count = count;
      break;
    case BTF_KIND_STRUCT: with_body(CType::Kind::structure); break;
    case BTF_KIND_UNION: with_body(CType::Kind::union_of); break;
    case BTF_KIND_FWD: with_body(flag_of(entry) ? CType::Kind::union_of : CType::Kind::structure); break;
    case BTF_KIND_TYPEDEF: derive(CType::Kind::alias, entry.type); break;
    case BTF_KIND_CONST: derive(CType::Kind::qualified, entry.type, "const"); break;
    case BTF_KIND_VOLATILE: derive(CType::Kind::qualified, entry.type, "volatile"); break;
    case BTF_KIND_RESTRICT: derive(CType::Kind::qualified, entry.type, "restrict"); break;
    case BTF_KIND_FUNC_PROTO:
      derive(CType::Kind::function, entry.type);
      with_body(CType::Kind::function);
      break;
    default: break;
  }
  return made;
}

CType::Body Btf::body(std::uint32_t id) {
  const btf_type& entry = table_.entry(id);
  if (kind_of(entry) == BTF_KIND_FWD ||
      (id < table_.first_id() && entry.name_off != 0)) {  // It only names a type.
    const CType* defined =
        (id < table_.first_id() ? kernel_ : this)->find_type(TypeQuery(type_name(type(id))));
    return defined != nullptr ? defined->body() : CType::Body{.is_defined = false};
  }
  CType::Body made{.size = entry.size};
  if (kind_of(entry) == BTF_KIND_FUNC_PROTO) {
    for (const auto& parameter : read_prototype(id).parameters)
      made.members.push_back({.type = parameter.type});
    return made;
  }
  for (unsigned i = 0; i < count_of(entry); ++i) {
    if ((btf_kind_bit(kind_of(entry)) & enum_kinds) != 0) {
      const auto [name, value] = enumerator(entry, i);
      made.enumerators.push_back({table_.text(name), value});
      continue;
    }
    const auto& member = item<btf_member>(entry, i);
    made.members.push_back({table_.text(member.name_off), &type(member.type),
                            flag_of(entry) ? BTF_MEMBER_BIT_OFFSET(member.offset) : member.offset,
                            flag_of(entry) ? BTF_MEMBER_BITFIELD_SIZE(member.offset) : 0});
  }
  return made;
}

const CType* Btf::find_type(const TypeQuery& query) {
  const auto if_wanted = [&](CType::Kind kind, std::uint32_t mask) {
    return query.kind.value_or(kind) == kind ? mask : 0;
  };
  std::uint32_t id =
      table_.find(query.name, if_wanted(CType::Kind::structure, btf_kind_bit(BTF_KIND_STRUCT)) |
                                  if_wanted(CType::Kind::union_of, btf_kind_bit(BTF_KIND_UNION)));
  if (id == 0) id = table_.find(query.name, if_wanted(CType::Kind::enumeration, enum_kinds));
  if (id == 0 && !query.kind)
    id = table_.find(query.name, btf_kind_bit(BTF_KIND_TYPEDEF) | btf_kind_bit(BTF_KIND_INT) |
                                     btf_kind_bit(BTF_KIND_FLOAT));
  if (id != 0) return &type(id);
  return kernel_ != nullptr ? kernel_->find_type(query) : nullptr;
}

std::optional<std::int64_t> Btf::find_enumerator(std::string_view name) {
  for (const std::uint32_t id : table_.ids_of(enum_kinds)) {
    const btf_type* entry = &table_.entry(id);
    for (unsigned i = 0; i < count_of(*entry); ++i) {
      if (const auto [offset, value] = enumerator(*entry, i); table_.text(offset) == name) return value;
    }
  }
  return kernel_ != nullptr ? kernel_->find_enumerator(name) : std::nullopt;
}

const CType* Btf::variable_type(std::string_view name) {
  const std::uint32_t id = table_.find(name, btf_kind_bit(BTF_KIND_VAR));
  return id != 0 ? &type(table_.entry(id).type) : nullptr;
}

std::optional<Address> Btf::per_cpu_offset(std::string_view variable) {
  const std::uint32_t id = table_.find(variable, btf_kind_bit(BTF_KIND_VAR));
  const std::uint32_t section = id != 0 ? table_.find(".data..percpu", btf_kind_bit(BTF_KIND_DATASEC)) : 0;
  for (unsigned i = 0; section != 0 && i < count_of(table_.entry(section)); ++i) {
    if (const auto& place = item<btf_var_secinfo>(table_.entry(section), i); place.type == id)
      return place.offset;
  }
  return {};
}

Prototype Btf::read_prototype(std::uint32_t id) {
  const btf_type& entry = table_.entry(id);
  if (kind_of(entry) != BTF_KIND_FUNC_PROTO) throw std::runtime_error("the kernel's BTF is damaged");
  Prototype made{.result = &type(entry.type)};
  for (unsigned i = 0; i < count_of(entry); ++i) {
    const auto& parameter = item<btf_param>(entry, i);
    made.is_variadic = parameter.type == 0;
    if (!made.is_variadic)
      made.parameters.push_back({table_.text(parameter.name_off), &type(parameter.type)});
  }
  return made;
}

std::optional<Prototype> Btf::prototype(std::string_view function) {
  const std::uint32_t id = table_.find(function, btf_kind_bit(BTF_KIND_FUNC));
  if (id == 0) return {};
  Prototype made = read_prototype(table_.entry(id).type);
  made.btf_id = id;
  return made;
}

std::vector<std::string_view> Btf::function_names() const {
  std::vector<std::string_view> names;
  for (const std::uint32_t id : table_.ids_of(btf_kind_bit(BTF_KIND_FUNC)))
    names.emplace_back(table_.text(table_.entry(id).name_off));
  return names;
}

std::vector<std::string_view> Btf::tracepoint_names() const {
  std::vector<std::string_view> names;
  for (const std::uint32_t id : table_.ids_of(btf_kind_bit(BTF_KIND_TYPEDEF))) {
    const std::string_view name = table_.text(table_.entry(id).name_off);
    if (name.starts_with(tracepoint_prefix)) names.push_back(name.substr(tracepoint_prefix.size()));
  }
  return names;
}

// Every tracepoint has a typedef for its callback, but only functions have names for their parameters.
std::optional<Prototype> Btf::tracepoint(std::string_view name) {
  const std::uint32_t id =
      table_.find(std::string(tracepoint_prefix) += name, btf_kind_bit(BTF_KIND_TYPEDEF));
  if (id == 0) return {};
  std::optional<Prototype> made;
  for (const char* prefix : {"__traceiter_", "__probestub_", "__bpf_trace_"}) {
    if (!made) made = prototype(std::string(prefix) += name);
  }
  if (!made) made = read_prototype(table_.entry(table_.entry(id).type).type);
  if (!made->parameters.empty()) made->parameters.erase(made->parameters.begin());
  for (std::size_t i = 0; i < made->parameters.size(); ++i) {
    if (made->parameters[i].name.empty()) made->parameters[i].name = "arg" + std::to_string(i + 1);
  }
  made->result = &void_type();
  made->btf_id = id;
  return made;
}

}  // namespace spile::debuginfo
