// The types and prototypes in a kernel's or a module's BTF, read in place.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "compiler/debuginfo/binary.hpp"
#include "platform/base/files.hpp"

struct btf_type;

namespace spile::debuginfo {

// A name as @cast takes it, parted into its keyword and the rest.
struct TypeQuery {
  std::optional<Type::Kind> kind;
  std::string_view name;

  explicit TypeQuery(std::string_view text);
};

// libbpf would copy and check the whole table, and before 1.4 cannot take a module's from memory.
class Btf {
 public:
  Btf(Bytes bytes, Btf* base);  // a module's BTF continues the kernel's; throws if it is damaged

  const Type* find_type(const TypeQuery& query);
  std::optional<std::int64_t> find_enumerator(std::string_view name);
  const Type* variable_type(std::string_view name);
  std::optional<Address> per_cpu_offset(std::string_view variable);

  // These leave out the base's.
  std::optional<Prototype> prototype(std::string_view function);
  [[nodiscard]] std::vector<std::string_view> function_names() const;
  [[nodiscard]] std::vector<std::string_view> tracepoint_names() const;
  std::optional<Prototype> tracepoint(std::string_view name);

 private:
  [[nodiscard]] const btf_type& raw(std::uint32_t id) const;
  [[nodiscard]] const char* text(std::uint32_t offset) const;
  std::uint32_t find(std::string_view name, std::uint32_t kind_mask);
  const Type& type(std::uint32_t id);
  Type::Body body(std::uint32_t id);
  Prototype read_prototype(std::uint32_t id);

  Bytes bytes_;
  Btf* base_;
  std::string_view strings_;
  std::uint32_t first_id_ = 1, first_string_ = 0;
  std::vector<const btf_type*> entries_;
  std::unordered_map<std::uint32_t, Type> types_;
  std::unordered_multimap<std::string_view, std::uint32_t> by_name_;
  int searches_ = 0;
};

}  // namespace spile::debuginfo
