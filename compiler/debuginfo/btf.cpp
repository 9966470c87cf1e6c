#include "compiler/debuginfo/btf.hpp"

#include <linux/btf.h>

#include <cstring>
#include <stdexcept>
#include "platform/base/files.hpp"

namespace spile::debuginfo {
namespace {

constexpr std::string_view tracepoint_prefix = "btf_trace_";

[[noreturn]] void damaged() {
  throw std::runtime_error("the kernel's BTF is damaged or of an unknown version");
}

constexpr std::uint32_t bit(unsigned kind) { return 1U << kind; }
unsigned kind_of(const btf_type& entry) { return BTF_INFO_KIND(entry.info); }
unsigned count_of(const btf_type& entry) { return BTF_INFO_VLEN(entry.info); }
bool flag_of(const btf_type& entry) { return BTF_INFO_KFLAG(entry.info) != 0; }

template <typename Item>
const Item& item(const btf_type& entry, std::size_t index = 0) {
  return reinterpret_cast<const Item*>(&entry + 1)[index];
}

std::size_t size_of_items(const btf_type& entry) {
  switch (kind_of(entry)) {
    case BTF_KIND_INT:
    case BTF_KIND_VAR:
    case BTF_KIND_DECL_TAG: return sizeof(std::uint32_t);
    case BTF_KIND_ARRAY: return sizeof(btf_array);
    case BTF_KIND_STRUCT:
    case BTF_KIND_UNION: return count_of(entry) * sizeof(btf_member);
    case BTF_KIND_ENUM: return count_of(entry) * sizeof(btf_enum);
    case BTF_KIND_ENUM64: return count_of(entry) * sizeof(btf_enum64);
    case BTF_KIND_FUNC_PROTO: return count_of(entry) * sizeof(btf_param);
    case BTF_KIND_DATASEC: return count_of(entry) * sizeof(btf_var_secinfo);
    default:
      if (kind_of(entry) > BTF_KIND_ENUM64) damaged();
      return 0;
  }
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

constexpr std::uint32_t enum_kinds = bit(BTF_KIND_ENUM) | bit(BTF_KIND_ENUM64);

}  // namespace

TypeQuery::TypeQuery(std::string_view text) : name(text) {
  constexpr std::pair<std::string_view, Type::Kind> keywords[] = {{"struct ", Type::Kind::structure},
                                                                  {"class ", Type::Kind::structure},
                                                                  {"union ", Type::Kind::union_of},
                                                                  {"enum ", Type::Kind::enumeration}};
  for (const auto& [keyword, meaning] : keywords) {
    if (!text.starts_with(keyword)) continue;
    kind = meaning;
    name = text.substr(std::min(text.find_first_not_of(' ', keyword.size()), text.size()));
  }
}

Btf::Btf(Bytes bytes, Btf* base) : bytes_(std::move(bytes)), base_(base) {
  const std::string_view all = bytes_.view();
  btf_header header;
  if (all.size() < sizeof header) damaged();
  std::memcpy(&header, all.data(), sizeof header);
  const auto part = [&](std::uint64_t offset, std::uint64_t size) {
    if (header.hdr_len + offset + size > all.size()) damaged();
    return all.substr(header.hdr_len + offset, size);
  };
  if (header.magic != BTF_MAGIC) damaged();
  strings_ = part(header.str_off, header.str_len);
  if (!strings_.empty() && strings_.back() != 0) damaged();
  if (base != nullptr) {
    first_id_ = base->first_id_ + base->entries_.size();
    first_string_ = base->strings_.size();
  }
  for (std::string_view rest = part(header.type_off, header.type_len); !rest.empty();) {
    const auto* entry = reinterpret_cast<const btf_type*>(rest.data());
    if (rest.size() < sizeof *entry || rest.size() < sizeof *entry + size_of_items(*entry)) damaged();
    entries_.push_back(entry);
    rest.remove_prefix(sizeof *entry + size_of_items(*entry));
  }
}

const btf_type& Btf::raw(std::uint32_t id) const {
  if (id < first_id_ && base_ != nullptr) return base_->raw(id);
  if (id - first_id_ >= entries_.size()) damaged();
  return *entries_[id - first_id_];
}

const char* Btf::text(std::uint32_t offset) const {
  if (offset < first_string_) return base_->text(offset);
  if (offset - first_string_ >= strings_.size()) damaged();
  return strings_.data() + (offset - first_string_);
}

// The lowest id with this name and one of these kinds, or 0.
std::uint32_t Btf::find(std::string_view name, std::uint32_t kind_mask) {
  // Hashing all names costs about as much as this many passes over them.
  constexpr int most_plain_searches = 30;
  if (name.empty() || kind_mask == 0) return 0;
  if (++searches_ <= most_plain_searches) {
    for (std::uint32_t i = 0; i < entries_.size(); ++i) {
      const btf_type& entry = *entries_[i];
      if ((bit(kind_of(entry)) & kind_mask) == 0) continue;
      if (const char* own = text(entry.name_off); *own == name[0] && own == name) return first_id_ + i;
    }
    return 0;
  }
  if (by_name_.empty()) {
    by_name_.reserve(entries_.size());
    for (std::uint32_t i = 0; i < entries_.size(); ++i) {
      if (entries_[i]->name_off != 0) by_name_.emplace(text(entries_[i]->name_off), first_id_ + i);
    }
  }
  std::uint32_t lowest = 0;
  for (auto [entry, last] = by_name_.equal_range(name); entry != last; ++entry) {
    const std::uint32_t id = entry->second;
    if ((bit(kind_of(raw(id))) & kind_mask) != 0 && (lowest == 0 || id < lowest)) lowest = id;
  }
  return lowest;
}

const Type& Btf::type(std::uint32_t id) {
  if (id == 0) return void_type();
  if (id < first_id_) return base_->type(id);
  const btf_type& entry = raw(id);
  if (kind_of(entry) == BTF_KIND_TYPE_TAG) return type(entry.type);
  const auto [slot, is_new] = types_.try_emplace(id);
  Type& made = slot->second;
  if (!is_new) return made;

  made.name = text(entry.name_off);
  const auto derive = [&](Type::Kind kind, std::uint32_t target, const char* qualifier = nullptr) {
    made.target = &type(target);
    made.kind = kind;
    if (qualifier != nullptr) made.name = qualifier;
  };
  const auto with_body = [&](Type::Kind kind) {
    made.kind = kind;
    made.read_body = [this, id] { return body(id); };
  };
  switch (kind_of(entry)) {
    case BTF_KIND_INT:
      made.kind = Type::Kind::integer;
      made.scalar_size = entry.size;
      made.is_signed = (BTF_INT_ENCODING(item<std::uint32_t>(entry)) & BTF_INT_SIGNED) != 0;
      made.is_character = made.name.ends_with("char");
      break;
    case BTF_KIND_FLOAT:
      made.kind = Type::Kind::floating;
      made.scalar_size = entry.size;
      break;
    case BTF_KIND_ENUM:
    case BTF_KIND_ENUM64:
      with_body(Type::Kind::enumeration);
      made.scalar_size = entry.size;
      made.is_signed = flag_of(entry);
      break;
    case BTF_KIND_PTR:
      derive(Type::Kind::pointer, entry.type);
      made.scalar_size = sizeof(Address);
      break;
    case BTF_KIND_ARRAY:
      derive(Type::Kind::array, item<btf_array>(entry).type);
      if (const std::uint32_t count = item<btf_array>(entry).nelems; count != 0) made.count = count;
      break;
    case BTF_KIND_STRUCT: with_body(Type::Kind::structure); break;
    case BTF_KIND_UNION: with_body(Type::Kind::union_of); break;
    case BTF_KIND_FWD: with_body(flag_of(entry) ? Type::Kind::union_of : Type::Kind::structure); break;
    case BTF_KIND_TYPEDEF: derive(Type::Kind::alias, entry.type); break;
    case BTF_KIND_CONST: derive(Type::Kind::qualified, entry.type, "const"); break;
    case BTF_KIND_VOLATILE: derive(Type::Kind::qualified, entry.type, "volatile"); break;
    case BTF_KIND_RESTRICT: derive(Type::Kind::qualified, entry.type, "restrict"); break;
    case BTF_KIND_FUNC_PROTO:
      derive(Type::Kind::function, entry.type);
      with_body(Type::Kind::function);
      break;
    default: break;
  }
  return made;
}

Type::Body Btf::body(std::uint32_t id) {
  const btf_type& entry = raw(id);
  if (kind_of(entry) == BTF_KIND_FWD) {
    const Type* defined = find_type(TypeQuery(type_name(type(id))));
    return defined != nullptr ? defined->body() : Type::Body{.is_defined = false};
  }
  Type::Body made{.size = entry.size};
  if (kind_of(entry) == BTF_KIND_FUNC_PROTO) {
    for (const auto& parameter : read_prototype(id).parameters)
      made.members.push_back({.type = parameter.type});
    return made;
  }
  for (unsigned i = 0; i < count_of(entry); ++i) {
    if ((bit(kind_of(entry)) & enum_kinds) != 0) {
      const auto [name, value] = enumerator(entry, i);
      made.enumerators.push_back({text(name), value});
      continue;
    }
    const auto& member = item<btf_member>(entry, i);
    made.members.push_back({text(member.name_off), &type(member.type),
                            flag_of(entry) ? BTF_MEMBER_BIT_OFFSET(member.offset) : member.offset,
                            flag_of(entry) ? BTF_MEMBER_BITFIELD_SIZE(member.offset) : 0});
  }
  return made;
}

const Type* Btf::find_type(const TypeQuery& query) {
  const auto if_wanted = [&](Type::Kind kind, std::uint32_t mask) {
    return query.kind.value_or(kind) == kind ? mask : 0;
  };
  std::uint32_t id = find(query.name, if_wanted(Type::Kind::structure, bit(BTF_KIND_STRUCT)) |
                                          if_wanted(Type::Kind::union_of, bit(BTF_KIND_UNION)));
  if (id == 0) id = find(query.name, if_wanted(Type::Kind::enumeration, enum_kinds));
  if (id == 0 && !query.kind)
    id = find(query.name, bit(BTF_KIND_TYPEDEF) | bit(BTF_KIND_INT) | bit(BTF_KIND_FLOAT));
  if (id != 0) return &type(id);
  return base_ != nullptr ? base_->find_type(query) : nullptr;
}

std::optional<std::int64_t> Btf::find_enumerator(std::string_view name) {
  for (const btf_type* entry : entries_) {
    if ((bit(kind_of(*entry)) & enum_kinds) == 0) continue;
    for (unsigned i = 0; i < count_of(*entry); ++i) {
      if (const auto [offset, value] = enumerator(*entry, i); text(offset) == name) return value;
    }
  }
  return base_ != nullptr ? base_->find_enumerator(name) : std::nullopt;
}

const Type* Btf::variable_type(std::string_view name) {
  const std::uint32_t id = find(name, bit(BTF_KIND_VAR));
  return id != 0 ? &type(raw(id).type) : nullptr;
}

std::optional<Address> Btf::per_cpu_offset(std::string_view variable) {
  const std::uint32_t id = find(variable, bit(BTF_KIND_VAR));
  const std::uint32_t section = id != 0 ? find(".data..percpu", bit(BTF_KIND_DATASEC)) : 0;
  for (unsigned i = 0; section != 0 && i < count_of(raw(section)); ++i) {
    if (const auto& place = item<btf_var_secinfo>(raw(section), i); place.type == id) return place.offset;
  }
  return {};
}

Prototype Btf::read_prototype(std::uint32_t id) {
  const btf_type& entry = raw(id);
  if (kind_of(entry) != BTF_KIND_FUNC_PROTO) damaged();
  Prototype made{.result = &type(entry.type)};
  for (unsigned i = 0; i < count_of(entry); ++i) {
    const auto& parameter = item<btf_param>(entry, i);
    made.is_variadic = parameter.type == 0;
    if (!made.is_variadic) made.parameters.push_back({text(parameter.name_off), &type(parameter.type)});
  }
  return made;
}

std::optional<Prototype> Btf::prototype(std::string_view function) {
  const std::uint32_t id = find(function, bit(BTF_KIND_FUNC));
  if (id == 0) return {};
  Prototype made = read_prototype(raw(id).type);
  made.btf_id = id;
  return made;
}

std::vector<std::string_view> Btf::function_names() const {
  std::vector<std::string_view> names;
  for (const btf_type* entry : entries_) {
    if (kind_of(*entry) == BTF_KIND_FUNC) names.emplace_back(text(entry->name_off));
  }
  return names;
}

std::vector<std::string_view> Btf::tracepoint_names() const {
  std::vector<std::string_view> names;
  for (const btf_type* entry : entries_) {
    if (kind_of(*entry) != BTF_KIND_TYPEDEF) continue;
    const std::string_view name = text(entry->name_off);
    if (name.starts_with(tracepoint_prefix)) names.push_back(name.substr(tracepoint_prefix.size()));
  }
  return names;
}

// Every tracepoint has a typedef for its callback, but only functions have names for their parameters.
std::optional<Prototype> Btf::tracepoint(std::string_view name) {
  const std::uint32_t id = find(std::string(tracepoint_prefix) += name, bit(BTF_KIND_TYPEDEF));
  if (id == 0) return {};
  std::optional<Prototype> made;
  for (const char* prefix : {"__traceiter_", "__probestub_", "__bpf_trace_"}) {
    if (!made) made = prototype(std::string(prefix) += name);
  }
  if (!made) made = read_prototype(raw(raw(id).type).type);
  if (!made->parameters.empty()) made->parameters.erase(made->parameters.begin());
  for (std::size_t i = 0; i < made->parameters.size(); ++i) {
    if (made->parameters[i].name.empty()) made->parameters[i].name = "arg" + std::to_string(i + 1);
  }
  made->result = &void_type();
  made->btf_id = id;
  return made;
}

}  // namespace spile::debuginfo
