// C and C++ types, the same whether DWARF or BTF describes them.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace spile::debuginfo {

struct CType;

struct Member {
  std::string name;  // empty for an anonymous member or a base class
  const CType* type = nullptr;
  std::uint64_t bit_offset = 0;
  std::uint32_t bit_size = 0;  // 0 unless it is a bit-field
  bool is_base = false;
  // Of a virtual base: its offset is stored this many bytes before the address in the vtable pointer.
  std::optional<std::uint64_t> vtable_slot;
};

struct Enumerator {
  std::string name;
  std::int64_t value = 0;
};

// Owned by the Binary that it came from, and valid as long as that is.
struct CType {
  enum class Kind : std::uint8_t {
    nothing,  // void
    integer,
    floating,
    enumeration,
    pointer,
    reference,
    array,
    structure,
    union_of,
    function,
    alias,      // a typedef
    qualified,  // `name` is const, volatile, restrict or _Atomic
  };
  struct Body {
    std::vector<Member> members;  // of a function: its parameters
    std::vector<Enumerator> enumerators;
    std::uint64_t size = 0;
    bool is_defined = true;
    const CType* first_parameter = nullptr;  // of a template
    bool is_passed_by_reference = false;     // a C++ class that calls pass through a hidden pointer
  };

  Kind kind = Kind::nothing;
  std::string name;
  std::uint64_t scalar_size = 0;
  bool is_signed = false;
  bool is_character = false;
  bool is_class = false;
  const CType* target = nullptr;       // what is pointed to, held, named or qualified
  std::optional<std::uint64_t> count;  // of an array's elements
  std::function<Body()> read_body;     // called on first need; finds the definition of a declared type

  [[nodiscard]] const CType& stripped() const;  // without typedefs and qualifiers
  [[nodiscard]] const Body& body() const;
  [[nodiscard]] std::uint64_t size() const;
  [[nodiscard]] bool is_record() const { return kind == Kind::structure || kind == Kind::union_of; }
  [[nodiscard]] bool is_pointer() const { return kind == Kind::pointer || kind == Kind::reference; }

  mutable std::optional<Body> cached_body;
};

// A name as @cast takes it, parted into its keyword and the rest.
struct TypeQuery {
  std::optional<CType::Kind> kind;
  std::string_view name;

  explicit TypeQuery(std::string_view text);
};

// As `stap -L` prints it: "struct file*", "char const*", "int[]".
std::string type_name(const CType& type);

// Types for values that no debug information describes. `size` is 1, 2, 4 or 8.
const CType& void_type();
const CType& integer_type(unsigned size = 8, bool is_signed = true);

}  // namespace spile::debuginfo
