// Types from DWARF, and the search for entries by name.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <tuple>

#include "compiler/debuginfo/dwarf/directory.hpp"
#include "compiler/debuginfo/dwarf/entries.hpp"
#include "compiler/debuginfo/model/type.hpp"

namespace spile::debuginfo::dwarf {

class Types {
 public:
  // `elsewhere` is a quick way to the definition of a declared type. With it, no other unit is searched.
  using Finder = std::function<const CType*(const TypeQuery&)>;
  Types(File& file, Finder elsewhere) : file_(file), elsewhere_(std::move(elsewhere)) {}

  const CType& of(const Die& entry);  // the type that a variable, member or function has
  std::string qualified_name(const Die& die);

  // These search one unit, or all if it is empty.
  const CType* find_type(const TypeQuery& query, std::optional<std::uint32_t> unit);
  std::optional<std::int64_t> find_enumerator(std::string_view name, std::optional<std::uint32_t> unit);
  Die find_variable(std::string_view name,
                    std::optional<std::uint32_t> unit);  // a definition if there is one

 private:
  using Names = std::unordered_multimap<std::string_view, Die>;
  using Filter = std::function<bool(const Die&)>;

  const CType& from(const Die& die);
  void describe(const Die& die, CType& type);
  void describe_array(const Die& die, CType& type);
  CType::Body read_record(const Die& die, const CType& type);
  Member read_member(const Die& die);
  Die find(std::string_view name, std::optional<std::uint32_t> unit, const Filter& wanted);

  File& file_;
  Finder elsewhere_;
  std::unordered_map<const void*, CType> types_;
  std::deque<CType> inner_arrays_;
  std::optional<Directory> directory_;
  std::map<std::uint32_t, Names> names_;
  std::map<std::tuple<std::string, std::optional<CType::Kind>, std::optional<std::uint32_t>>, const CType*>
      found_types_;
};

}  // namespace spile::debuginfo::dwarf
