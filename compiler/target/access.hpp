// Turns `$x->y[i]`, @cast, @var and their kin into IR. Knows nothing of the syntax tree.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "compiler/debuginfo/catalog.hpp"
#include "compiler/ir/builder.hpp"

namespace spile::target {

class EntryValues;

// Where an expression stands.
struct Context {
  debuginfo::Catalog& catalog;
  const debuginfo::Scope* scope = nullptr;  // null in a function, or in a probe that has no variables
  EntryValues* entry_values = nullptr;      // without it, values that only entry registers give are errors
};

// What a script's integer points to. Type inference carries this along for automatic casts.
struct Pointee {
  const debuginfo::CType* type = nullptr;
  ir::Space space = ir::Space::kernel;

  explicit operator bool() const { return type != nullptr; }
  // True for the same type as two compilation units, or DWARF and BTF, describe it.
  bool operator==(const Pointee& other) const;
};

// `$name`, with "return" for `$return`; also @var("name"), @var("name@file.c") and @var("name", "binary").
struct Named {
  std::string name;
  std::string binary_name;
  bool reaches_other_units = false;  // @var does, if the site sees no such variable
};
// @cast(pointer, "type", "binary"). The binary may be empty, or a list with `:` between its entries.
struct Cast {
  ir::Operand pointer;
  std::string type;
  std::string binary_name;
};
// An automatic cast: `pointer->member`.
struct Typed {
  ir::Operand pointer;
  Pointee pointee;
};
// `$$vars`, `$$parms`, `$$locals` and `$$return`, which give strings and take no steps.
enum class Group : std::uint8_t { vars, parms, locals, result };

// `->member`, or `[index]` if `member` is empty.
struct Step {
  std::string member;
  ir::Operand index;
};

struct Access {
  enum class Want : std::uint8_t {
    value,
    address,      // &
    pretty,       // a `$` suffix
    pretty_deep,  // a `$$` suffix
  };
  std::variant<Named, Cast, Typed, Group> root;
  std::vector<Step> steps;
  Want want = Want::value;
  ir::Operand assigned;  // if present, it is written to the place, which is not read
};

struct Error {
  std::string message;                  // such as "unable to find member 'x' for struct file"
  std::vector<std::string> candidates;  // nearest first; variables have their `$`
  std::optional<std::size_t> step;      // the step at fault; empty for the root
};

struct Result {
  std::optional<Error> error;  // if set, the rest means nothing
  ir::Type type = ir::Type::integer;
  ir::Operand value;
  Pointee pointee;                           // if the value is a pointer or an address
  const debuginfo::CType* c_type = nullptr;  // of what the last step reached; for @enumname
  bool reads_memory = false;
};

// Appends the code of an access. After an error, what was appended is harmless but useless.
Result emit(const Context& context, const Access& access, ir::Builder& builder);

// The same answer with no code, for @defined and type inference. Operands in `access` may be absent.
Result check(const Context& context, const Access& access);

// Equal for two scopes exactly when emit() would give the same code and pointee, or fail in both. Sites for
// which all of a handler's accesses agree can share it. Operands in `access` may be absent.
std::string signature(const Context& context, const Access& access);

// @enum("NAME", "binary") and @const("NAME"): an enumerator, or a macro if the binary names headers.
std::variant<std::int64_t, Error> constant(const Context& context, const std::string& name,
                                           const std::string& binary_name = {});

// The type that @cast would use; for @enumname(value, "type", "binary") and sizes.
std::variant<Pointee, Error> find_type(const Context& context, const std::string& name,
                                       const std::string& binary_name = {});

// @enumname: the name of `value` in the enumeration, or else the number in decimal.
Result emit_enumerator_name(const debuginfo::CType& enumeration, ir::Operand value, ir::Builder& builder);

// For `stap -L`: "$file:struct file*" and so on, for each variable that can be read.
std::vector<std::string> list_variables(const debuginfo::Scope& scope);

}  // namespace spile::target
