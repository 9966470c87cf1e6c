#include "runtime/host/session/output.hpp"

#include <fcntl.h>
#include <poll.h>

#include <array>
#include <climits>
#include <ctime>
#include <string_view>

namespace spile::host {
namespace {

constexpr std::size_t full = 64 << 10;

std::string with_time(const std::string& pattern) {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  std::array<char, PATH_MAX> name{};
  const std::size_t size =
      std::strftime(name.data(), name.size(), pattern.c_str(), localtime_r(&now, &local));
  return size == 0 ? pattern : std::string(name.data(), size);
}

}  // namespace

Output::Output(const std::string& path) {
  if (path.empty()) return;
  name_ = with_time(path);
  const std::string action = "cannot write to " + name_;
  file_.reset(check(open(name_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666), action));
}

void Output::flush_if_full() {
  if (buffer_.size() >= full) flush();
}

void Output::flush() {
  const int fd = file_ ? file_.get() : STDOUT_FILENO;
  for (std::string_view rest = buffer_; !rest.empty() && failure_ == 0;) {
    const ssize_t written = write(fd, rest.data(), rest.size());
    if (written >= 0) {
      rest.remove_prefix(written);
    } else if (errno == EAGAIN) {
      pollfd room{fd, POLLOUT};
      poll(&room, 1, -1);
    } else if (errno != EINTR) {
      failure_ = errno;
    }
  }
  buffer_.clear();
}

}  // namespace spile::host
