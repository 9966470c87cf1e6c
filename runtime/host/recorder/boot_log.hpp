// The log of a script that starts in the initramfs, long before it can be written.
#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>
#include <string_view>

#include "runtime/host/files/output_files.hpp"

namespace spile::recorder {

class BootLog {
 public:
  // `path` is in the real root file system. Messages go to `path`.messages.
  BootLog(std::string path, host::Rotation rotation);

  // Follows the first process into the real root, and opens the log once its folder can be written.
  void try_to_open();
  [[nodiscard]] bool is_open() const { return files_.has_value(); }

  // Gives 0 or an errno.
  int write_output(std::string_view text) { return files_->write(text); }
  void write_messages(std::string_view text);

 private:
  bool enter_real_root();

  std::string path_;
  host::Rotation rotation_;
  Descriptor proc_;  // stays usable while /proc is moved. Closed once in the real root
  struct stat first_root_{};
  char first_letter_;
  std::string messages_path_;
  std::optional<host::OutputFiles> files_;
};

}  // namespace spile::recorder
