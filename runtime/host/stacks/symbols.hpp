// Names for ranges of addresses.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace spile::host {

// A symbol with its module, or a line number with its source file.
struct Label {
  std::uint64_t start = 0, size = 0;
  std::string text, owner;
};

// The name that a symbol of C++ or Rust has in the source.
std::string readable_name(const char* symbol);

class Symbols {
 public:
  struct Entry {
    std::uint64_t start;
    std::uint32_t size, text, owner;
    std::uint32_t rank;  // of those that start together, the lowest is kept
  };

  // From text as in /proc/kallsyms.
  static Symbols of_kernel(std::string_view text);
  // From the lines "START SIZE NAME" that a JIT compiler writes for perf. Later lines win.
  static Symbols of_perf_map(std::string_view text, std::string_view owner);

  void add(std::uint64_t start, std::uint64_t size, std::string_view text, std::string_view owner,
           std::uint32_t rank);
  // Once, after the last add(). An entry then ends no later than where the next one starts.
  void finish();

  [[nodiscard]] std::optional<Label> find(std::uint64_t address) const;
  [[nodiscard]] std::optional<Label> named(std::string_view name) const;
  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
  [[nodiscard]] const char* raw_text(const Entry& entry) const { return &texts_[entry.text]; }
  // The names of C++ and Rust are demangled.
  [[nodiscard]] std::string text(const Entry& entry) const;
  [[nodiscard]] const std::vector<std::string>& owners() const { return owners_; }

 private:
  [[nodiscard]] Label label(const Entry& entry) const;

  std::vector<Entry> entries_;
  std::string texts_;  // each ends with a NUL
  std::vector<std::string> owners_;
  std::map<std::string, std::uint32_t, std::less<>> owner_numbers_;
};

}  // namespace spile::host
