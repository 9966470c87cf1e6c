// What a file defines, and what surrounds a place in it. It goes by tokens, as a file being typed does not
// parse.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace spile::editor {

struct Definition {
  enum class Kind : std::uint8_t { function, alias, global, macro };
  Kind kind = Kind::function;
  std::string name, signature, documentation;
  bool is_private = false;
  std::string path;
  std::uint32_t line = 0, column = 0;  // from 0
};
std::vector<Definition> definitions_in(const std::string& text, const std::string& path);

struct Surroundings {
  bool is_in_points = false;       // between `probe` and its handler
  bool is_in_body = false;         // of a handler or a function
  std::string points;              // of that probe, or the one point that is being typed
  std::vector<std::string> names;  // that the handler or function has used so far
};
Surroundings surroundings_of(const std::string& text, std::size_t offset);

}  // namespace spile::editor
