// The cache of indexes and other costly results. It is only ever a shortcut: a damaged entry reads as absent,
// and a failure to store one is ignored.
#pragma once

#include "platform/base/files.hpp"

namespace spile {

// The entry for what is made from `inputs`. The kind is part of its file's name, and changes with its format.
class CacheEntry {
 public:
  CacheEntry(std::string_view kind, std::string inputs);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::optional<Bytes> read() const;  // aligned as malloc() would
  void write(std::string_view contents) const;

 private:
  [[nodiscard]] std::string heading(std::string_view contents) const;

  std::string inputs_, name_;
};

enum class CacheUse : std::uint8_t { read_and_write, write_only, none };
void set_cache_use(CacheUse use);
void empty_cache();

}  // namespace spile
