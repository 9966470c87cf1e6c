// Text that waits for a reader.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace spile::recorder {

class Backlog {
 public:
  [[nodiscard]] std::string_view text() const { return std::string_view(store_).substr(start_); }
  [[nodiscard]] std::size_t size() const { return store_.size() - start_; }
  [[nodiscard]] bool empty() const { return size() == 0; }

  void append(std::string_view more) { store_ += more; }

  void consume(std::size_t count) {
    start_ += count;
    if (start_ >= size()) store_.erase(0, std::exchange(start_, 0));
  }

  // Drops the oldest text, up to the end of a line if there is one.
  void keep_newest(std::size_t limit) {
    if (size() <= limit) return;
    const std::size_t excess = size() - limit;
    const std::size_t newline = text().find('\n', excess - 1);
    const std::size_t count = newline == std::string_view::npos ? excess : newline + 1;
    overwritten_ += count;
    consume(count);
  }

  // The bytes dropped since the last call.
  std::uint64_t take_overwritten() { return std::exchange(overwritten_, 0); }

 private:
  std::string store_;
  std::size_t start_ = 0;
  std::uint64_t overwritten_ = 0;
};

}  // namespace spile::recorder
