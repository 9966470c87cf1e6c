// The text of every file that a compilation reads, and places in that text.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace spile::source {

// A byte of a file, as seen directly or through one expansion of a macro.
struct Location {
  std::uint32_t view = 0;  // 0 for no place at all
  std::uint32_t offset = 0;

  [[nodiscard]] bool known() const { return view != 0; }
  bool operator==(const Location&) const = default;
};

struct File {
  std::string name;
  std::string text;
  Location start;

  [[nodiscard]] Location at(std::size_t offset) const {
    return {start.view, static_cast<std::uint32_t>(offset)};
  }
};

// A location as people count it: from 1, and columns in bytes.
struct Position {
  std::string_view file;
  std::uint32_t line = 0, column = 0;
  std::string_view line_text;  // without its ending
};

struct Expansion {
  std::string macro;  // with its '@'
  Location call;
};

// Files stay at their addresses for as long as this object lives.
class Sources {
 public:
  // Drops a byte-order mark, and turns CRLF, CR and UTF-16 into what a Unix editor would have saved.
  const File& add(std::string name, std::string text);
  // Throws std::system_error, naming the path.
  const File& load(const std::string& path);

  // A new view of the file that holds `body`, whose locations remember this call of a macro.
  std::uint32_t add_expansion(Location body, Expansion expansion);

  // These three need a known location.
  [[nodiscard]] const File& file(Location location) const;
  [[nodiscard]] const Expansion* expansion(Location location) const;  // null outside macros
  [[nodiscard]] Location outermost(Location location) const;          // the call that the user wrote

  [[nodiscard]] Position position(Location location) const;     // empty for an unknown location
  [[nodiscard]] std::string describe(Location location) const;  // "file:line:column"

 private:
  struct Entry {
    File file;
    mutable std::vector<std::uint32_t> line_starts;  // found on first use
  };
  struct View {
    const Entry* entry;
    Expansion expansion;
  };

  std::deque<Entry> entries_;
  std::deque<View> views_;  // Location::view - 1
};

// A larger script is refused, so that naming a device by mistake does not fill all memory.
constexpr std::size_t most_file_bytes = std::size_t{64} << 20;
std::string read_standard_input();

}  // namespace spile::source
