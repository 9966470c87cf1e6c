// Ownership of file descriptors, and failed system calls as exceptions.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <string>
#include <system_error>
#include <utility>

namespace spile {

// `action` completes the message, as in "cannot open x: No such file or directory".
[[noreturn]] inline void throw_errno(const std::string& action, int error = errno) {
  throw std::system_error(error, std::generic_category(), action);
}

// Passes on the result of a call that reports failure by a negative result and errno.
template <typename Result>
Result check(Result result, const char* action) {
  if (result < 0) {
    const int error = errno;
    throw_errno(action, error);
  }
  return result;
}

template <typename Result>
Result check(Result result, const std::string& action) {
  return check(result, action.c_str());
}

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    reset(other.release());
    return *this;
  }
  ~Descriptor() { reset(); }

  [[nodiscard]] int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

  int release() { return std::exchange(fd_, -1); }
  void reset(int fd = -1) {
    if (fd_ >= 0) ::close(fd_);
    fd_ = fd;
  }

 private:
  int fd_ = -1;
};

}  // namespace spile
