#include "runtime/host/session/output.hpp"

namespace spile::host {

void Output::flush_if_full() {
  constexpr std::size_t full = 64 << 10;
  if (buffer_.size() >= full) flush();
}

void Output::flush() {
  if (failure_ == 0) failure_ = files_.write(buffer_);
  buffer_.clear();
}

void Output::switch_file() {
  flush();
  if (failure_ == 0) failure_ = files_.switch_file();
}

}  // namespace spile::host
