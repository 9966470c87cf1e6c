// A kernel that runs on another host, and describes itself through that host's files.
#pragma once

#include <functional>
#include <string>
#include <utility>

namespace spile::debuginfo {

// While one exists, the kernel of every Catalog is that host's.
class RemoteKernel {
 public:
  // Gives a file of the host, or nothing.
  using ReadFile = std::function<std::string(const std::string& path)>;

  explicit RemoteKernel(ReadFile read) : read_(std::move(read)) { current_ = this; }
  RemoteKernel(const RemoteKernel&) = delete;
  RemoteKernel& operator=(const RemoteKernel&) = delete;
  ~RemoteKernel() { current_ = nullptr; }

  static bool is_chosen() { return current_ != nullptr; }
  // Empty if none is chosen.
  static std::string file(const std::string& path) { return is_chosen() ? current_->read_(path) : ""; }

 private:
  static inline const RemoteKernel* current_ = nullptr;
  ReadFile read_;
};

}  // namespace spile::debuginfo
