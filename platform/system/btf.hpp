// BTF, the description of its types and functions that a kernel carries, read with libbpf.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

struct btf;
struct btf_type;

namespace spile {

// A set of the BTF_KIND_ values.
constexpr std::uint32_t btf_kind_bit(unsigned kind) { return 1U << kind; }

// The table of a kernel or of one module. All its members throw std::runtime_error if it is damaged.
class BtfTable {
 public:
  // A module's ids and names continue those of its base, which must outlive it.
  explicit BtfTable(std::string_view bytes, const BtfTable* base = nullptr);

  [[nodiscard]] std::uint32_t first_id() const { return first_id_; }
  [[nodiscard]] const btf_type& entry(std::uint32_t id) const;
  [[nodiscard]] const char* text(std::uint32_t offset) const;
  // Where a member lies, in bytes. It may be a path such as "a.b". Members without a name are looked into.
  [[nodiscard]] std::optional<std::uint32_t> member_offset(std::uint32_t id, std::string_view member) const;

  [[nodiscard]] std::uint32_t size_of(std::uint32_t id) const;  // through typedefs and qualifiers
  // The structure or union that this type points to, or 0.
  [[nodiscard]] std::uint32_t pointee_of(std::uint32_t id) const;
  // The type of the one member, or array of numbers, that has all of these bytes, or 0. Like the verifier, it
  // tries only the first member of a union that has the first byte.
  [[nodiscard]] std::uint32_t member_at(std::uint32_t id, std::uint32_t offset, std::uint32_t size) const;

  // These two leave out the base. The second gives the lowest such id, or 0.
  [[nodiscard]] std::vector<std::uint32_t> ids_of(std::uint32_t kinds) const;
  std::uint32_t find(std::string_view name, std::uint32_t kinds);

 private:
  std::shared_ptr<btf> table_;
  std::uint32_t first_id_ = 1;
  std::vector<std::uint8_t> kinds_;  // of the ids from `first_id_` on, close together for quick searches
  std::unordered_multimap<std::string_view, std::uint32_t> by_name_;
  std::map<std::pair<std::string, std::uint32_t>, std::uint32_t> searched_;
};

// The running kernel's BTF, which is read on first need. Lookups give 0 for a name that is not there.
class KernelTypes {
 public:
  [[nodiscard]] std::uint32_t function(const std::string& name);
  [[nodiscard]] std::uint32_t variable(const std::string& name);  // of those that each CPU has
  [[nodiscard]] std::uint32_t tracepoint(const std::string& name);
  // In bytes, for a tracepoint of "kernel" or of a loaded module.
  [[nodiscard]] std::optional<std::vector<std::uint32_t>> tracepoint_argument_sizes(const std::string& module,
                                                                                    const std::string& name);
  [[nodiscard]] std::unordered_set<std::string_view> functions_starting(std::string_view prefix);
  // In bytes. Throws std::runtime_error if there is no such member.
  [[nodiscard]] std::uint32_t offset_of(const std::string& structure, std::string_view member);
  [[nodiscard]] std::optional<std::uint32_t> find_member(const std::string& structure,
                                                         std::string_view member);
  // Likewise for a structure of a loaded module, which may be built in.
  [[nodiscard]] std::uint32_t offset_in_module(const std::string& module, const std::string& structure,
                                               std::string_view member);
  [[nodiscard]] std::uint32_t size_of(const std::string& structure);
  [[nodiscard]] std::uint32_t structure(const std::string& name);
  // The structure that an argument of a function() or a tracepoint() points to.
  [[nodiscard]] std::uint32_t structure_of_argument(std::uint32_t hook, std::uint32_t index);
  // Whether a function() has the prototype to which this member points.
  [[nodiscard]] bool fits_pointer(std::uint32_t function, const std::string& structure,
                                  std::string_view member);
  // Whether all offsets but the last lead to a pointer to a structure, and the last to one member.
  [[nodiscard]] bool has_path(std::uint32_t structure, std::span<const std::uint32_t> offsets,
                              std::uint32_t size);

 private:
  BtfTable* table();
  std::optional<KernelTypes> of_module(const std::string& module);
  std::uint32_t find(const std::string& name, std::uint32_t kind);

  std::shared_ptr<BtfTable> table_;
};

}  // namespace spile
