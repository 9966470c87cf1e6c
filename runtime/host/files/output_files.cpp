#include "runtime/host/files/output_files.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <array>
#include <atomic>
#include <charconv>
#include <climits>
#include <csignal>
#include <ctime>
#include <stdexcept>
#include "platform/base/files.hpp"

namespace spile::host {
namespace {

std::atomic<unsigned> switches_requested = 0;

bool read_positive(std::string_view text, std::uint64_t& number) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() && number >= 1 && number <= INT_MAX;
}

}  // namespace

Rotation parse_rotation(std::string_view text) {
  Rotation rotation;
  const std::size_t comma = text.find(',');
  if (!read_positive(text.substr(0, comma), rotation.max_bytes) ||
      (comma != std::string_view::npos && !read_positive(text.substr(comma + 1), rotation.max_files))) {
    throw std::runtime_error(fmt::format("-S takes MB or MB,FILES, both above 0, not '{}'", text));
  }
  rotation.max_bytes <<= 20;
  return rotation;
}

std::string with_time(const std::string& pattern) {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  std::array<char, PATH_MAX> name{};
  const std::size_t size =
      std::strftime(name.data(), name.size(), pattern.c_str(), localtime_r(&now, &local));
  return size == 0 ? pattern : std::string(name.data(), size);
}

OutputFiles::OutputFiles(std::string pattern, Rotation rotation)
    : pattern_(std::move(pattern)), rotation_(rotation), switches_served_(switches_requested) {
  struct sigaction action{};
  action.sa_handler = [](int) { switches_requested++; };
  action.sa_flags = SA_RESTART;
  sigaction(SIGUSR2, &action, nullptr);
  if (pattern_.empty()) return;
  if (const int error = open_next()) throw_errno("cannot write to " + name_, error);
}

bool OutputFiles::must_switch() {
  static std::atomic<unsigned> seen = 0;
  const unsigned requested = switches_requested;
  return seen.exchange(requested) != requested;
}

int OutputFiles::write(std::string_view text) {
  if (pattern_.empty()) return write_fully(STDOUT_FILENO, text);
  const unsigned requested = switches_requested;
  if (std::exchange(switches_served_, requested) != requested) {
    if (const int error = open_next()) return error;
  }
  while (!text.empty()) {
    const std::string_view share = text.substr(0, share_of_this_file(text));
    if (const int error = share.empty() ? open_next() : write_fully(file_.get(), share)) return error;
    size_ += share.size();
    at_line_start_ = share.empty() || share.back() == '\n';
    text.remove_prefix(share.size());
  }
  return 0;
}

// A line is cut only if it is longer than a file, or its start has been written already.
std::size_t OutputFiles::share_of_this_file(std::string_view text) const {
  if (rotation_.max_bytes == 0 || size_ + text.size() <= rotation_.max_bytes) return text.size();
  const std::size_t room = rotation_.max_bytes - size_;
  const std::size_t newline = text.substr(0, room).rfind('\n');
  if (newline != std::string_view::npos) return newline + 1;
  return size_ > 0 && at_line_start_ ? 0 : room;
}

int OutputFiles::open_next() {
  const bool is_numbered = next_number_ > 0 || rotation_.max_bytes != 0;
  name_ = with_time(pattern_) + (is_numbered ? fmt::format(".{}", next_number_) : "");
  next_number_++;
  const int fd = open(name_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (fd < 0) return errno;
  file_.reset(fd);
  size_ = 0;
  if (rotation_.max_files == 0) return 0;
  kept_names_.push_back(name_);
  if (kept_names_.size() > rotation_.max_files) {
    unlink(kept_names_.front().c_str());
    kept_names_.pop_front();
  }
  return 0;
}

}  // namespace spile::host
