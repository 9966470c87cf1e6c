#include "runtime/host/session/triggers.hpp"

#include <poll.h>

#include "platform/base/threads.hpp"

namespace spile::host {

Triggers::Triggers(KernelSide& kernel, std::function<void()> drain)
    : kernel_(kernel),
      drain_(std::move(drain)),
      drainer_(thread_without_signals([this](const std::stop_token& stop) { drain_beside_handlers(stop); })) {
}

std::string Triggers::run(std::uint32_t site, const std::string& value) {
  std::string result;
  set_running(true);
  try {
    result = kernel_.trigger(site, value);
  } catch (...) {
    set_running(false);
    throw;
  }
  set_running(false);
  if (failure_) std::rethrow_exception(failure_);
  drain_();
  return result;
}

void Triggers::set_running(bool is_running) {
  const std::scoped_lock lock(mutex_);
  is_running_ = is_running;
  if (is_running) changed_.notify_one();
}

void Triggers::drain_beside_handlers(const std::stop_token& stop) {
  constexpr int tending_ms = 2;  // a busy handler soon needs more memory
  for (pollfd ring{kernel_.poll_fd(), POLLIN};; poll(&ring, 1, tending_ms)) {
    std::unique_lock lock(mutex_);
    if (!changed_.wait(lock, stop, [this] { return is_running_ && !failure_; })) return;
    try {
      drain_();
    } catch (...) {
      failure_ = std::current_exception();
    }
  }
}

}  // namespace spile::host
