// The line tables of a file's DWARF. libdw is opened on first use, so staprun starts and runs without it.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/host/stacks/symbols.hpp"

namespace spile::host {

class SourceLines {
 public:
  using Visit = std::function<void(std::uint64_t start, std::uint64_t size, int line, std::string_view file)>;

  // It has no lines if the file has no DWARF. The descriptor must outlive it.
  explicit SourceLines(int descriptor);
  ~SourceLines();

  [[nodiscard]] std::optional<Label> find(std::uint64_t address) const;
  void for_each(const Visit& visit) const;
  // The functions whose calls were inlined at the address, from the outermost.
  [[nodiscard]] std::vector<std::string> inlined_at(std::uint64_t address) const;

  static bool are_available();

 private:
  struct Units;
  std::unique_ptr<Units> units_;
};

}  // namespace spile::host
