// What a probe site can see.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/debuginfo/model/type.hpp"
#include "compiler/debuginfo/model/value_place.hpp"

namespace spile::debuginfo {

class Binary;

struct Variable {
  std::string name;  // without `$`
  const CType* type = nullptr;
  ValuePlace location;
  bool is_parameter = true;
  std::optional<ir::Space> space;  // where it points, if not as the scope's others do
};

// Binary makes the scopes of functions, statements and tracepoints. They cost nothing until a variable is
// asked for. Other probe families list their variables themselves.
class Scope {
 public:
  struct Origin {
    Binary* binary = nullptr;             // holds the globals, and the types for a @cast with no module
    ir::Space space = ir::Space::kernel;  // where the variables' pointers point
    // In a user program: what the program counter holds at the site, so that globals can be found from it.
    std::optional<Address> pc;
    std::optional<Address> unit_address;  // any code of the compilation unit whose statics are visible
    bool is_return = false;
  };
  struct Contents {
    std::vector<Variable> variables;        // parameters and locals; an earlier one hides a later namesake
    std::optional<Variable> result;         // $return
    std::string advice;                     // added to the error for an unknown variable
    std::optional<Address> function_entry;  // of the real function around the site, for entry values
    // Of a marker: the source's own scope, or null. Its variables are found by name, but are not listed.
    std::function<std::shared_ptr<const Scope>()> surroundings;
  };

  Scope(Origin origin, Contents contents) : origin_(origin), contents_(std::move(contents)) {}
  Scope(Origin origin, std::function<Contents()> read) : origin_(origin), read_(std::move(read)) {}

  [[nodiscard]] const Origin& origin() const { return origin_; }
  [[nodiscard]] const Contents& contents() const;

  // A parameter, a local, "return", or else a global.
  [[nodiscard]] std::optional<Variable> find(std::string_view name) const;

 private:
  Origin origin_;
  std::function<Contents()> read_;
  mutable std::optional<Contents> contents_;
};

using ScopePtr = std::shared_ptr<const Scope>;

}  // namespace spile::debuginfo
