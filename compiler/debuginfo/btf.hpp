// The types and prototypes in a kernel's or a module's BTF.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "compiler/debuginfo/binary.hpp"
#include "platform/system/btf.hpp"

namespace spile::debuginfo {

class Btf {
 public:
  // A module's BTF continues the kernel's. Since Linux 6.11, one that is built apart from the kernel
  // continues `stand_ins` instead, its section .BTF.base, which names the kernel's types that it uses.
  Btf(std::string_view bytes, Btf* kernel, std::string_view stand_ins = {});

  const CType* find_type(const TypeQuery& query);
  std::optional<std::int64_t> find_enumerator(std::string_view name);
  const CType* variable_type(std::string_view name);
  std::optional<Address> per_cpu_offset(std::string_view variable);

  // These leave out the kernel's, in a module.
  std::optional<Prototype> prototype(std::string_view function);
  [[nodiscard]] std::vector<std::string_view> function_names() const;
  [[nodiscard]] std::vector<std::string_view> tracepoint_names() const;
  std::optional<Prototype> tracepoint(std::string_view name);

 private:
  const CType& type(std::uint32_t id);
  CType::Body body(std::uint32_t id);
  Prototype read_prototype(std::uint32_t id);

  Btf* kernel_;
  std::unique_ptr<BtfTable> stand_ins_;
  BtfTable table_;
  std::unordered_map<std::uint32_t, CType> types_;
};

}  // namespace spile::debuginfo
