// The destination of -o: one file, or the numbered series that -S and SIGUSR2 make.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>

#include "platform/base/descriptor.hpp"

namespace spile::host {

// 0 is no limit.
struct Rotation {
  std::uint64_t max_bytes = 0;
  std::uint64_t max_files = 0;
};

// Reads the "MB[,FILES]" of -S. Throws std::runtime_error.
Rotation parse_rotation(std::string_view text);

// Expands strftime(3) conversions for the present time.
std::string with_time(const std::string& pattern);

class OutputFiles {
 public:
  // The pattern may hold strftime(3) conversions, and an empty one means standard output. From now on,
  // SIGUSR2 asks for the next file. Throws std::system_error if the first file cannot be made.
  OutputFiles(std::string pattern, Rotation rotation);

  // Each gives 0 or an errno. SIGUSR2 takes effect here, even when there is no text.
  int write(std::string_view text);
  // Whether SIGUSR2 has come since the last call of this. Any thread may ask.
  [[nodiscard]] static bool must_switch();
  int switch_file() { return pattern_.empty() ? 0 : open_next(); }

  [[nodiscard]] bool is_standard_output() const { return pattern_.empty(); }
  [[nodiscard]] const std::string& name() const { return name_; }

 private:
  int open_next();
  [[nodiscard]] std::size_t share_of_this_file(std::string_view text) const;

  std::string pattern_;
  Rotation rotation_;
  std::string name_ = "standard output";
  Descriptor file_;
  std::deque<std::string> kept_names_;
  std::uint64_t next_number_ = 0;
  std::uint64_t size_ = 0;
  bool at_line_start_ = true;
  unsigned switches_served_;
};

}  // namespace spile::host
