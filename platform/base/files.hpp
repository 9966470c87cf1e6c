// Whole files, paths and temporary folders. Failures are thrown as std::system_error, naming the path.
#pragma once

#include <fcntl.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <vector>
#include "platform/base/descriptor.hpp"

namespace spile {

// These also read pipes, and refuse one that holds more than `most_bytes`.
std::string read_file(const std::string& path, std::size_t most_bytes = SIZE_MAX);
std::string read_to_end(int file, const std::string& name, std::size_t most_bytes = SIZE_MAX);
// For files that need not exist, such as those of /proc and /sys. A relative path starts at `folder`.
std::string read_file_or_empty(const std::string& path, int folder = AT_FDCWD);

void write_file(const std::string& path, std::string_view contents);
// Readers see the old file or the whole new one, and a failure leaves the old one.
void replace_file(const std::string& path, std::string_view contents, mode_t mode = 0666);
// Waits for a slow reader. Gives 0 or an errno.
int write_fully(int file, std::string_view bytes);

// Gives no descriptor for a device or a pipe, which opening could disturb, and sets errno.
Descriptor open_regular_file(const std::string& path);
// A file with no name, so that nothing is left behind however this process ends.
Descriptor memory_file(std::string_view contents = {});
// The name by which this process, or a child that inherits the descriptor, opens the very same file.
std::string path_of(const Descriptor& file);

// Bytes in memory or in a private mapping of a file. They stay at their address, and may be changed.
class Bytes {
 public:
  Bytes() = default;
  explicit Bytes(std::string contents);
  static std::optional<Bytes> of_file(const std::string& path);  // sets errno on failure
  static Bytes borrow(std::string_view part);                    // of other Bytes, which must outlive these

  [[nodiscard]] std::string_view view() const { return {data_.get(), size_}; }
  [[nodiscard]] char* data() const { return data_.get(); }
  [[nodiscard]] Bytes from(std::size_t offset) const;

 private:
  std::shared_ptr<char> data_;
  std::size_t size_ = 0;
};

bool file_exists(const std::string& path);
bool is_regular_file(const std::string& path);
std::string real_path(const std::string& path);  // unchanged if there is no such file
std::vector<std::string> expand_glob(const std::string& pattern);
std::string folder_of(const std::string& path);
std::string file_name_of(const std::string& path);

// A new folder under $TMPDIR that only this user can enter. It goes with this object, with all that it holds.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  [[nodiscard]] const std::string& path() const { return path_; }
  // Leaves the folder in place for good, and gives its path.
  std::string keep() { return std::exchange(path_, ""); }

 private:
  std::string path_;
};

}  // namespace spile
