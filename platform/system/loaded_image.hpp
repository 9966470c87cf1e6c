// A file as it is in memory before its code runs, if it is loaded where it was linked.
#pragma once

#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "platform/system/elf_file.hpp"

namespace spile {

class LoadedImage {
 public:
  explicit LoadedImage(const ElfFile& file);

  [[nodiscard]] const ElfFile& file() const { return file_; }
  [[nodiscard]] std::uint64_t symbol(std::string_view name) const;  // 0 if the file does not define it
  [[nodiscard]] std::string_view bytes_at(std::uint64_t address) const;
  [[nodiscard]] std::uint64_t word_at(std::uint64_t address) const;
  // The distance of an address from where the mapping of the code would have the start of the file.
  [[nodiscard]] long from_code(std::uint64_t address) const;

  // Until this is called, a pointer that the loader fills in may read as 0.
  void relocate();
  void store(std::uint64_t address, std::uint64_t word) { stored_[address] = word; }

 private:
  const ElfFile& file_;
  std::vector<Symbol> symbols_;
  std::unordered_map<std::uint64_t, std::uint64_t> stored_;
};

}  // namespace spile
