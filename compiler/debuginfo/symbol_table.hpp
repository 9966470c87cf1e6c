// Finds symbols by name and by address.
#pragma once

#include <optional>

#include "platform/system/elf_file.hpp"

namespace spile::debuginfo {

class SymbolTable {
 public:
  explicit SymbolTable(std::vector<Symbol> symbols) : symbols_(std::move(symbols)) {}
  // From text as in System.map and /proc/kallsyms, which must outlive the table.
  static SymbolTable parse(std::string_view text);

  [[nodiscard]] const std::vector<Symbol>& all() const { return symbols_; }
  std::vector<Symbol> named(std::string_view name);
  // Functions whose name in the source, without a suffix such as ".isra.0", matches.
  std::vector<Symbol> functions(const std::string& pattern);
  std::vector<Symbol> starting_at(std::uint64_t address);
  std::optional<Symbol> holding(std::uint64_t address);

 private:
  std::vector<Symbol> with_prefix(std::string_view prefix);
  void sort();

  std::vector<Symbol> symbols_;
  std::vector<std::uint64_t> heads_;  // of the names, which are scattered and so slow to pass over
  std::vector<std::pair<std::uint64_t, std::uint32_t>> by_address_;
  std::vector<std::pair<std::string_view, std::uint32_t>> by_name_;
  int address_searches_ = 0, name_searches_ = 0;
};

}  // namespace spile::debuginfo
