// Where a script's output goes.
#pragma once

#include <string>
#include <utility>

#include "runtime/host/files/output_files.hpp"

namespace spile::host {

class Output {
 public:
  explicit Output(OutputFiles files) : files_(std::move(files)) {}

  // Text to write. After appending, call flush_if_full().
  std::string& buffer() { return buffer_; }
  void flush_if_full();
  // Waits for a slow reader. After a failure, it drops everything.
  void flush();
  void switch_file();

  [[nodiscard]] const std::string& name() const { return files_.name(); }
  // The errno of the write that failed, or 0.
  [[nodiscard]] int failure() const { return failure_; }

 private:
  OutputFiles files_;
  std::string buffer_;
  int failure_ = 0;
};

}  // namespace spile::host
