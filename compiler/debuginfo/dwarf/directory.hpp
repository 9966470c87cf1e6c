// Which units of a DWARF file to look in for a type, an enumerator or a variable. A large program repeats its
// headers' types in thousands of units, and only the first unit with each is listed.
#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string_view>
#include <vector>

#include "compiler/debuginfo/dwarf/entries.hpp"
#include "platform/base/files.hpp"

namespace spile::debuginfo::dwarf {

// Visits the named types, enumerators and variables outside the functions of a unit, and of the units that it
// imports unless they are in `imported`. `scope` is a hash of the names around the entry.
using NameVisitor = std::function<void(const Die& die, std::string_view name, std::size_t scope)>;
void visit_names(const Die& unit, std::set<const void*>& imported, const NameVisitor& visit);

class Directory {
 public:
  explicit Directory(File& file);  // cached by build id if the file is large

  // In order. `name` has no scope. It may list a unit that lacks the name.
  [[nodiscard]] std::vector<std::uint32_t> units_with(std::string_view name) const;

 private:
  Bytes bytes_;
};

}  // namespace spile::debuginfo::dwarf
