// Where a script's output goes.
#pragma once

#include <string>

#include "runtime/host/system/descriptor.hpp"

namespace spile::host {

class Output {
 public:
  // The path may hold strftime(3) conversions. An empty one means standard output.
  explicit Output(const std::string& path);

  // Text to write. After appending, call flush_if_full().
  std::string& buffer() { return buffer_; }
  void flush_if_full();
  // Waits for a slow reader. After a failure, it drops everything.
  void flush();

  [[nodiscard]] const std::string& name() const { return name_; }
  // The errno of the write that failed, or 0.
  [[nodiscard]] int failure() const { return failure_; }

 private:
  std::string name_ = "standard output";
  Descriptor file_;
  std::string buffer_;
  int failure_ = 0;
};

}  // namespace spile::host
