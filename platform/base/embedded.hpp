// Files that spile_embed(), of cmake/Spile.cmake, has put into the program.
#pragma once

#include <cstddef>
#include <string_view>

namespace spile {

// Each list of these ends with one that has no name.
struct EmbeddedFile {
  const char* name;
  const char* start;
  std::size_t size;

  [[nodiscard]] std::string_view bytes() const { return {start, size}; }
};

}  // namespace spile
