#include "platform/system/btf.hpp"

#include <bpf/btf.h>
#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <stdexcept>

#include "platform/base/files.hpp"
#include "platform/base/text.hpp"

namespace spile {
namespace {

template <typename Part>
Part* checked(Part* part) {
  if (part == nullptr) throw std::runtime_error("the kernel's BTF is damaged or of an unknown version");
  return part;
}

std::span<const btf_param> parameters_of(const btf_type* prototype) {
  return {btf_params(prototype), btf_vlen(prototype)};
}

}  // namespace

// Before version 1.4, libbpf takes a module's table only from a file.
BtfTable::BtfTable(std::string_view bytes, const BtfTable* base)
    : table_(checked(base == nullptr
                         ? btf__new(bytes.data(), bytes.size())
                         : btf__parse_raw_split(path_of(memory_file(bytes)).c_str(), base->table_.get())),
             btf__free),
      first_id_(base == nullptr ? 1 : btf__type_cnt(base->table_.get())) {
  kinds_.resize(btf__type_cnt(table_.get()) - first_id_);
  for (std::uint32_t i = 0; i < kinds_.size(); ++i) kinds_[i] = btf_kind(&entry(first_id_ + i));
}

const btf_type& BtfTable::entry(std::uint32_t id) const {
  return *checked(btf__type_by_id(table_.get(), id));
}

const char* BtfTable::text(std::uint32_t offset) const {
  return checked(btf__name_by_offset(table_.get(), offset));
}

std::optional<std::uint32_t> BtfTable::member_offset(std::uint32_t id, std::string_view member) const {
  const btf_type* type = btf__type_by_id(table_.get(), btf__resolve_type(table_.get(), id));
  const auto [first, rest] = cut(member, '.');
  for (std::uint32_t i = 0; type != nullptr && btf_is_composite(type) && i < btf_vlen(type); ++i) {
    const std::string_view name = text(btf_members(type)[i].name_off);
    const std::uint32_t offset = btf_member_bit_offset(type, i) / 8;
    if (name == member) return offset;
    if (!name.empty() && name != first) continue;
    if (const auto inner = member_offset(btf_members(type)[i].type, name.empty() ? member : rest))
      return offset + *inner;
  }
  return std::nullopt;
}

std::vector<std::uint32_t> BtfTable::ids_of(std::uint32_t kinds) const {
  std::vector<std::uint32_t> ids;
  for (std::uint32_t i = 0; i < kinds_.size(); ++i) {
    if ((btf_kind_bit(kinds_[i]) & kinds) != 0) ids.push_back(first_id_ + i);
  }
  return ids;
}

std::uint32_t BtfTable::find(std::string_view name, std::uint32_t kinds) {
  // Hashing all names costs about as much as this many passes over them.
  constexpr std::size_t most_plain_searches = 60;
  if (name.empty() || kinds == 0) return 0;
  if (searched_.size() < most_plain_searches) {
    const auto [answer, is_new] = searched_.try_emplace({std::string(name), kinds});
    for (std::uint32_t i = 0; is_new && answer->second == 0 && i < kinds_.size(); ++i) {
      if ((btf_kind_bit(kinds_[i]) & kinds) == 0) continue;
      if (const char* own = text(entry(first_id_ + i).name_off); *own == name[0] && own == name)
        answer->second = first_id_ + i;
    }
    return answer->second;
  }
  if (by_name_.empty()) {
    by_name_.reserve(kinds_.size());
    for (std::uint32_t id = first_id_; id < first_id_ + kinds_.size(); ++id) {
      if (entry(id).name_off != 0) by_name_.emplace(text(entry(id).name_off), id);
    }
  }
  std::uint32_t lowest = 0;
  for (auto [found, last] = by_name_.equal_range(name); found != last; ++found) {
    const std::uint32_t id = found->second;
    if ((btf_kind_bit(kinds_[id - first_id_]) & kinds) != 0 && (lowest == 0 || id < lowest)) lowest = id;
  }
  return lowest;
}

std::uint32_t BtfTable::size_of(std::uint32_t id) const {
  return std::max<std::int64_t>(btf__resolve_size(table_.get(), id), 0);
}

std::uint32_t BtfTable::pointee_of(std::uint32_t id) const {
  const btf_type* pointer = btf__type_by_id(table_.get(), btf__resolve_type(table_.get(), id));
  const int target =
      pointer != nullptr && btf_is_ptr(pointer) ? btf__resolve_type(table_.get(), pointer->type) : 0;
  return target > 0 && btf_is_composite(&entry(target)) ? target : 0;
}

std::uint32_t BtfTable::member_at(std::uint32_t id, std::uint32_t offset, std::uint32_t size) const {
  if (std::uint64_t{offset} + size > size_of(id)) return 0;
  const btf_type* type = &entry(btf__resolve_type(table_.get(), id));
  if (btf_is_ptr(type)) return size == size_of(id) ? id : 0;
  if (btf_is_array(type)) {
    const std::uint32_t element = btf_array(type)->type;
    if (btf_is_int(&entry(btf__resolve_type(table_.get(), element)))) return id;
    return member_at(element, offset % size_of(element), size);
  }
  if (!btf_is_composite(type)) return id;
  for (std::uint32_t i = 0; i < btf_vlen(type); ++i) {
    const std::uint32_t start = btf_member_bit_offset(type, i) / 8, member = btf_members(type)[i].type;
    if (offset >= start && btf_member_bitfield_size(type, i) == 0 && offset - start < size_of(member))
      return member_at(member, offset - start, size);
  }
  return 0;
}

// The table takes megabytes, so it is shared, and freed when nobody needs it.
BtfTable* KernelTypes::table() {
  static std::weak_ptr<BtfTable> in_use;
  if (!table_) table_ = in_use.lock();
  if (table_) return table_.get();
  if (const std::optional<Bytes> bytes = Bytes::of_file("/sys/kernel/btf/vmlinux"))
    in_use = table_ = std::make_shared<BtfTable>(bytes->view());
  return table_.get();
}

std::uint32_t KernelTypes::find(const std::string& name, std::uint32_t kind) {
  return table() != nullptr ? table()->find(name, btf_kind_bit(kind)) : 0;
}

std::uint32_t KernelTypes::function(const std::string& name) { return find(name, BTF_KIND_FUNC); }

std::uint32_t KernelTypes::variable(const std::string& name) { return find(name, BTF_KIND_VAR); }

std::uint32_t KernelTypes::tracepoint(const std::string& name) {
  return find("btf_trace_" + name, BTF_KIND_TYPEDEF);
}

std::unordered_set<std::string_view> KernelTypes::functions_starting(std::string_view prefix) {
  std::unordered_set<std::string_view> names;
  if (table() == nullptr) return names;
  for (const std::uint32_t id : table_->ids_of(btf_kind_bit(BTF_KIND_FUNC))) {
    const std::string_view name = table_->text(table_->entry(id).name_off);
    if (name.starts_with(prefix)) names.insert(name);
  }
  return names;
}

std::optional<std::uint32_t> KernelTypes::find_member(const std::string& structure, std::string_view member) {
  const std::uint32_t id = find(structure, BTF_KIND_STRUCT);
  return id == 0 ? std::nullopt : table_->member_offset(id, member);
}

std::uint32_t KernelTypes::offset_of(const std::string& structure, std::string_view member) {
  if (const auto offset = find_member(structure, member)) return *offset;
  throw std::runtime_error(fmt::format("the kernel's BTF does not describe {}.{}", structure, member));
}

std::uint32_t KernelTypes::offset_in_module(const std::string& module, const std::string& structure,
                                            std::string_view member) {
  std::optional<KernelTypes> own = find(structure, BTF_KIND_STRUCT) == 0 ? of_module(module) : std::nullopt;
  return (own ? *own : *this).offset_of(structure, member);
}

std::optional<KernelTypes> KernelTypes::of_module(const std::string& module) {
  const std::string bytes = read_file_or_empty("/sys/kernel/btf/" + module);
  if (bytes.empty()) return std::nullopt;
  KernelTypes own;
  own.table_ = std::make_shared<BtfTable>(bytes, table());
  return own;
}

std::optional<std::vector<std::uint32_t>> KernelTypes::tracepoint_argument_sizes(const std::string& module,
                                                                                 const std::string& name) {
  if (std::optional<KernelTypes> own = of_module(module))
    return own->tracepoint_argument_sizes("kernel", name);
  const std::uint32_t id = tracepoint(name);
  if (id == 0) return std::nullopt;
  // It names a pointer to a function, whose first parameter belongs to the probe.
  const btf_type& prototype = table_->entry(table_->entry(table_->entry(id).type).type);
  std::vector<std::uint32_t> sizes;
  for (const btf_param& parameter : parameters_of(&prototype).subspan(1))
    sizes.push_back(table_->size_of(parameter.type));
  return sizes;
}

std::uint32_t KernelTypes::structure(const std::string& name) { return find(name, BTF_KIND_STRUCT); }

std::uint32_t KernelTypes::structure_of_argument(std::uint32_t hook, std::uint32_t index) {
  if (table() == nullptr) return 0;
  const bool is_tracepoint = btf_is_typedef(&table_->entry(hook));
  const btf_type* prototype = &table_->entry(table_->entry(hook).type);
  if (is_tracepoint) prototype = &table_->entry(prototype->type);
  const auto parameters = parameters_of(prototype).subspan(is_tracepoint ? 1 : 0);
  // A structure that is passed by value may take two registers.
  const auto is_wide = [&](const btf_param& each) { return table_->size_of(each.type) > sizeof(void*); };
  if (index >= parameters.size() || std::ranges::any_of(parameters, is_wide)) return 0;
  return table_->pointee_of(parameters[index].type);
}

bool KernelTypes::fits_pointer(std::uint32_t function, const std::string& structure,
                               std::string_view member) {
  const std::optional<std::uint32_t> offset = find_member(structure, member);
  if (function == 0 || !offset) return false;
  const btf_type* wanted =
      &table_->entry(table_->member_at(this->structure(structure), *offset, sizeof(void*)));
  while (btf_is_ptr(wanted) || btf_is_typedef(wanted) || btf_is_mod(wanted))
    wanted = &table_->entry(wanted->type);
  const btf_type* own = &table_->entry(table_->entry(function).type);
  return btf_is_func_proto(wanted) && own->type == wanted->type &&
         std::ranges::equal(parameters_of(own), parameters_of(wanted), {}, &btf_param::type,
                            &btf_param::type);
}

bool KernelTypes::has_path(std::uint32_t structure, std::span<const std::uint32_t> offsets,
                           std::uint32_t size) {
  if (structure == 0 || table() == nullptr) return false;
  if (offsets.size() == 1) return table_->member_at(structure, offsets[0], size) != 0;
  return has_path(table_->pointee_of(table_->member_at(structure, offsets[0], sizeof(void*))),
                  offsets.subspan(1), size);
}

std::uint32_t KernelTypes::size_of(const std::string& structure) {
  const std::uint32_t id = find(structure, BTF_KIND_STRUCT);
  return id == 0 ? 0 : table_->entry(id).size;
}

}  // namespace spile
